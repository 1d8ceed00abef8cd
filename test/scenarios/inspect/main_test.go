// Package inspect tests minikcm plan, explain and status.
package inspect

import (
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
