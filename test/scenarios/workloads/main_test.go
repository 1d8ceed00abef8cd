// Package workloads covers ReplicaSets, ReplicationControllers, Deployments, StatefulSets and DaemonSets.
package workloads

import (
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
