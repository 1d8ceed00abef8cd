// Package operator runs a real operator, JobSet, unchanged on the simulation.
// It is left out of make test and of CI, since building the operator takes minutes.
package operator

import (
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
