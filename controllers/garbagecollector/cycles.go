package garbagecollector

// cycles finds the strongly connected parts of a graph by Tarjan's method, as far as it is asked about.
// However many questions there are, each node's edges are read once.
type cycles[N any, K comparable] struct {
	key   func(N) K
	edges func(N) []N

	visits map[K]*visit
	open   []*visit
}

type visit struct {
	order, lowest int
	part          *visit // the first of its part to be visited, once that is complete
}

func newCycles[N any, K comparable](key func(N) K, edges func(N) []N) *cycles[N, K] {
	return &cycles[N, K]{key: key, edges: edges, visits: map[K]*visit{}}
}

// together reports whether each of two nodes leads to the other.
func (c *cycles[N, K]) together(a, b N) bool { return c.visit(a).part == c.visit(b).part }

func (c *cycles[N, K]) visit(node N) *visit {
	if v := c.visits[c.key(node)]; v != nil {
		return v
	}
	v, depth := &visit{order: len(c.visits), lowest: len(c.visits)}, len(c.open)
	c.visits[c.key(node)], c.open = v, append(c.open, v)
	for _, next := range c.edges(node) {
		if w := c.visit(next); w.part == nil {
			v.lowest = min(v.lowest, w.lowest)
		}
	}
	if v.lowest == v.order {
		for _, member := range c.open[depth:] {
			member.part = v
		}
		c.open = c.open[:depth]
	}
	return v
}
