// Package policy covers PDBs, ResourceQuotas and HPAs.
package policy

import (
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
