// Package daemon is the minikcm command once its flags are read: a supervisor, the ports that report on it, and systemd's watchdog.
package daemon

import (
	"context"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/minikcm/minikcm/internal/base/version"
	"github.com/minikcm/minikcm/internal/serving"
	"github.com/minikcm/minikcm/internal/supervisor"
	"github.com/minikcm/minikcm/options"
)

// Run serves the ports, campaigns for the Lease and runs the loops until ctx ends, and then returns nil.
// It returns an error only for what needs an operator.
func Run(ctx context.Context, config *options.Config, metrics *prometheus.Registry) error {
	logger := klog.FromContext(ctx)
	for _, warning := range config.Warnings {
		logger.Info("Warning: " + warning)
	}
	server, err := serving.Listen(config.Serving)
	if err != nil {
		return err
	}
	logger.Info("Starting", "version", version.Number, "loops", len(config.Loops))

	// The ports outlast the loops, so that no probe fails during a handover.
	ports, closePorts := context.WithCancel(context.WithoutCancel(ctx))
	defer closePorts()
	group, ctx := errgroup.WithContext(ctx)
	config.Clock, config.Metrics = clock.RealClock{}, metrics
	loops, err := supervisor.Start(ctx, config.Config)
	if err != nil {
		server.Close()
		return err
	}
	group.Go(func() error {
		return server.Serve(ports, serving.Sources{
			Metrics: metrics,
			Live:    func() []serving.Check { return servedChecks(loops.Live()) },
			Ready:   func() []serving.Check { return servedChecks(loops.Ready()) },
			Debug: func(path string) http.Handler {
				loop, page, _ := strings.Cut(strings.TrimPrefix(path, "/debug/controllers/"), "/")
				return loops.DebugPage(loop, page)
			},
		})
	})
	group.Go(func() error {
		notifySystemd(ctx, func() { loops.Ready() })
		return nil
	})
	group.Go(func() error {
		defer closePorts()
		return loops.Wait()
	})
	return group.Wait()
}

func servedChecks(checks []supervisor.Check) (served []serving.Check) {
	for _, check := range checks {
		served = append(served, serving.Check(check))
	}
	return served
}
