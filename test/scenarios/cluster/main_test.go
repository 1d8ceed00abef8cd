// Package cluster covers networking, identity, policy, autoscaling and storage.
package cluster

import (
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
