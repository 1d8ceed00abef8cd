// Package neighbours runs the manager beside programs that real clusters run, each built from its own Go module.
// It is left out of make test and of CI, since those builds take many minutes. docs/neighbours.md describes it.
package neighbours

import (
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
