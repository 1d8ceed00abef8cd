// Package deletion covers the garbage collector and the deletion of namespaces.
package deletion

import (
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
