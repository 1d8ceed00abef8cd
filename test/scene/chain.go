package scene

import (
	"fmt"
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

// Chain makes ConfigMaps of which each is a blocking dependent of the one before.
func Chain(t *testing.T, c *lab.Cluster, ns string, length int) []Object {
	t.Helper()
	links := []Object{ConfigMap(t, c, ns, "link-0")}
	for i := 1; i < length; i++ {
		links = append(links, ConfigMap(t, c, ns, fmt.Sprint("link-", i), OwnedBy(links[i-1].Ref(Blocking))))
	}
	return links
}
