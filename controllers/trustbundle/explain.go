package trustbundle

import "github.com/minikcm/minikcm/loop"

func (pub *publisher) explain(e *loop.Explanation, b *bundle) error {
	roots, err := pub.Roots()
	switch {
	case err != nil || len(roots) == 0:
	case b.Name == nameFor(roots):
		e.Add(loop.Finding{Text: "it publishes the cluster's root certificates, and any edit of them is undone"})
	default:
		e.Add(loop.Finding{Text: "it is not named after the cluster's root certificates, and so is replaced by " + nameFor(roots)})
	}
	return err
}
