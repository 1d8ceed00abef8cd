package ttlafterfinished

import (
	batchv1 "k8s.io/api/batch/v1"

	"github.com/minikcm/minikcm/loop"
)

func explain(e *loop.Explanation, job *batchv1.Job) error {
	// The error needs no finding, because reconcile has warned of it.
	if expiry, _ := expiryOf(job); e.Now().Before(expiry) {
		e.Add(loop.Finding{Text: "it has finished, and will be deleted", Due: expiry})
	}
	return nil
}
