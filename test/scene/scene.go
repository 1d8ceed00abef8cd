package scene

import (
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/lab"
)

// Private marks t parallel and gives it a cluster of its own, with no manager, scheduler or nodes yet.
func Private(t *testing.T, apiServerFlags ...string) *lab.Cluster {
	t.Parallel()
	return lab.Private(t, apiServerFlags...)
}

// NextSecond waits for the clock's next whole second, which is all that the API's timestamps tell apart.
func NextSecond() { time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second))) }
