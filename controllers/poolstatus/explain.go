package poolstatus

import "github.com/minikcm/minikcm/loop"

func explain(e *loop.Explanation, r *request) error {
	if r.Status != nil && e.Now().Before(expiryOf(r)) {
		e.Add(loop.Finding{Text: "it has been answered, and will be deleted", Due: expiryOf(r)})
	}
	return nil
}
