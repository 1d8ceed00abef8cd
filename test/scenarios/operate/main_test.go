// Package operate covers the process: flags, the secure port, leader election and faults.
package operate

import (
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
