// Package nodes covers node health, eviction by taint and the collection of pods.
package nodes

import (
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
