// Package process covers the manager as a process: flags, the secure port, leader election and faults.
package process

import (
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
