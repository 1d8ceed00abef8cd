// Package jobs covers Jobs, CronJobs and the TTL after a Job has finished.
package jobs

import (
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
