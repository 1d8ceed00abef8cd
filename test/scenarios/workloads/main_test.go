// Package workloads covers Deployments, StatefulSets, DaemonSets, Jobs and CronJobs.
package workloads

import (
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
