// Package host is the contract between package loop and the programs that run loops: the supervisor,
// the commands that inspect a cluster, and looptest. It is kept apart so that a loop's author does not see it.
package host

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/clock"

	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/runtime/record"
)

// Config is what a [Manager] runs on.
type Config struct {
	Cluster *kube.Cluster
	Clock   clock.WithDelayedExecution
	Metrics prometheus.Registerer
	// Previous is the closed manager that this one replaces, or nil. It must have had the same loops.
	// The new manager reuses the names of its unanswered creates, because an API server that was frozen may still carry those out.
	Previous Manager
	// Witness, unless it is nil, is told of each line of the record. It is called from many goroutines.
	Witness func(record.Entry)
	// DryRun, if it is set, makes a manager that lists each resource once and sends no write. Call its method DryRun, not Lead.
	DryRun *Scope
}

// Manager runs loops on shared informers, for one term as leader at most.
// Its informers start when it is made. It writes nothing until Lead is called.
type Manager interface {
	// Lead runs the loops until ctx ends or the manager fails. The term began at the given time.
	// The handover is what the last leader's Lead returned, or is empty if that is not known.
	// When Lead returns, each write has ended or has been abandoned.
	Lead(ctx context.Context, began time.Time, handover string) (nextHandover string)
	// DryRun runs the loops and their explainers once, and reports what they would do.
	DryRun(ctx context.Context) (*Report, error)

	// AwaitLoops waits until every loop is at work. It fails when ctx or the manager ends, or as soon as a list or a watch is refused.
	AwaitLoops(ctx context.Context) error
	// AwaitPresent waits until the loops' caches show all that the API server holds now.
	AwaitPresent(ctx context.Context) error
	// Settle lets the loops do at once all that is due at the present time, and all that follows from it. It is for a host that
	// moves the clock. It returns the loops' next deadline, or the zero time. Retries of what has failed are not waited for.
	Settle(ctx context.Context) (nextDeadline time.Time, err error)
	// Problems maps each loop's name to the reason why it is not ready, or to nil.
	Problems() map[string]error
	// DebugPage returns a page that a loop serves, or nil.
	DebugPage(loop, page string) http.Handler

	// Failed is closed when the manager cannot go on. Close then tells why.
	Failed() <-chan struct{}
	// Close stops the informers. It returns the error that ended the manager, if one did.
	Close() error
}
