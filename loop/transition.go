package loop

// Rehearsal is going away: register an [Explainer].
func (p *Pass) Rehearsal() bool {
	_, dry := p.writer.(*dryWriter)
	return dry
}

// Explain is going away: register an [Explainer].
func (c *Client[T]) Explain(p *Pass, o T, f Finding) {
	if dry, ok := p.writer.(*dryWriter); ok {
		dry.addFinding(c.Ref(o), f, "")
	}
}
