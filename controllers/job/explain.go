package job

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/loop"
)

// explain says where a Job that has not finished stands. RetryAt is when its back-off ends, or zero.
func (c *controller) explain(p *loop.Pass, r *run, retryAt time.Time) {
	say := func(f loop.Finding) { c.jobs.Explain(p, r.Job, f) }
	if r.suspended() {
		say(loop.Finding{
			Text: "it is suspended", Stuck: true,
			Advice: fmt.Sprintf(`kubectl patch job %s -n %s -p '{"spec":{"suspend":false}}'`, r.Name, r.Namespace),
		})
	}
	say(loop.Finding{Text: fmt.Sprintf("it wants %d pods at a time; %d are active, %d have succeeded and %d have failed", r.wanted(), len(r.active), r.succeeded, r.failed)})
	if !retryAt.IsZero() {
		backOff := loop.Finding{Text: "it is backing off after failures, and will create its next pod", Due: retryAt, Stuck: true}
		for _, failed := range r.pods {
			if failed.Phase == corev1.PodFailed {
				backOff.Causes = append(backOff.Causes, c.pods.Children.Ref(failed))
			}
		}
		say(backOff)
	}
	if deadline := r.deadline(); !deadline.IsZero() {
		say(loop.Finding{Text: "unless it finishes first, its activeDeadlineSeconds will fail it", Due: deadline})
	}
}
