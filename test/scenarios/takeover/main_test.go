// Package takeover covers a change of manager: to and from upstream's, and from one leader to the next.
package takeover

import (
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
