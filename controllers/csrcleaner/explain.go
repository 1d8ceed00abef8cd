package csrcleaner

import (
	"github.com/minikcm/minikcm/controllers/internal/csr"
	"github.com/minikcm/minikcm/loop"
)

func (c *cleaner) explain(e *loop.Explanation, r *csr.Request) error {
	if at := expiry(r, c.sightingOf(r, e.Now())); e.Now().Before(at) && !loop.Terminating(r) {
		// The leader may have seen the request in this state for longer than a dry run has.
		e.Add(loop.Finding{Text: "it will be cleaned up, at the latest", Due: at})
	}
	return nil
}
