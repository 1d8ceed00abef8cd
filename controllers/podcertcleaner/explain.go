package podcertcleaner

import "github.com/minikcm/minikcm/loop"

func explain(e *loop.Explanation, r *request) error {
	if e.Now().Before(expiryOf(r)) && !loop.Terminating(r) {
		e.Add(loop.Finding{Text: "it will be cleaned up", Due: expiryOf(r)})
	}
	return nil
}
