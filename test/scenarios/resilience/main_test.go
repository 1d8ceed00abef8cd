// Package resilience covers loops of several topics at once, under refused writes, mutating admission and stale caches.
package resilience

import (
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
