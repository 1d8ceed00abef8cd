package supervisor

import (
	"context"
	"time"

	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/kube"
)

// monitorRelease warns once of each release of the API server that minikcm is not tested with.
// It looks again every hour, since the API server is upgraded before the manager.
func (s *session) monitorRelease(ctx context.Context) {
	client := s.cluster.Unfenced("version")
	var lastWarning string
	var failures int
	var pause time.Duration
	for timing.Sleep(ctx, pause) {
		warning, err := client.Untested(ctx)
		if err != nil {
			// Nothing is logged, because the informers report an API server that is away.
			failures++
			pause = kube.BackoffAfter(err, failures, time.Second, time.Hour)
			continue
		}
		failures, pause = 0, time.Hour
		if warning != "" && warning != lastWarning {
			klog.FromContext(ctx).Info("Warning: " + warning)
			lastWarning = warning
		}
	}
}
