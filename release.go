package minikcm

import (
	"context"
	"time"

	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/kube"
)

// watchRelease warns once of each untested release. It looks again hourly, since the API server is upgraded before the manager.
func (s *session) watchRelease(ctx context.Context) {
	client, said := s.cluster.Unfenced("version"), ""
	for failures, pause := 0, time.Duration(0); timing.Sleep(ctx, pause); {
		warning, err := client.Untested(ctx)
		if err != nil { // the caches report an API server that is away
			failures++
			pause = kube.BackoffAfter(err, failures, time.Second, time.Hour)
			continue
		}
		if failures, pause = 0, time.Hour; warning != "" && warning != said {
			klog.FromContext(ctx).Info("Warning: " + warning)
			said = warning
		}
	}
}
