package cluster

import (
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

const podCIDRs = "{.spec.podCIDRs[*]}"

// withoutNodes is a subtest that starts with no Nodes. The managers it starts allocate pod ranges and end with it.
func withoutNodes(t *testing.T, c *lab.Cluster, name string, f func(s stage, start func(flags ...string) *lab.Manager)) {
	t.Run(name, func(t *testing.T) {
		s := stage{c, t, "default"}
		for _, node := range s.list("node", "") {
			s.patch("node/"+node.GetName(), "metadata: {finalizers: null}")
			if node.GetDeletionTimestamp() == nil {
				s.remove("node/" + node.GetName())
			}
		}
		f(s, func(flags ...string) *lab.Manager {
			return c.Manage(t, append(flags, "--allocate-node-cidrs=true")...)
		})
	})
}

func (s stage) nodes(names ...string) {
	s.t.Helper()
	for _, name := range names {
		s.create("node/"+name, "")
	}
}
