package supervisor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/internal/base/panics"
)

// errSteppedDown ends a session whose leader has made way for the preferred holder of a coordinated election.
var errSteppedDown = errors.New("the Lease has a preferred holder")

// leadOneTerm waits for the Lease, and runs the loops until ctx ends, the Lease is lost, or another candidate is preferred.
func (s *session) leadOneTerm(ctx, supervisor context.Context) error {
	logger := klog.FromContext(ctx).WithValues("identity", s.config.Election.Identity)
	logger.Info("Standing by for the Lease")
	handover, err := s.elector.Acquire(ctx)
	if err != nil {
		return err
	}
	began := time.Now()
	announce := s.elector.Announcement()
	logger.Info("Leading")

	term, endTerm := context.WithCancelCause(ctx)
	stepDown := func(preferred string) { endTerm(fmt.Errorf("%w, %q", errSteppedDown, preferred)) }
	// Renewals go on after the term's end, so that nobody else leads while the last writes are in flight.
	renewing, stopRenewing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopRenewing()
	var lost error
	background := panics.Group{Fail: endTerm}
	background.Go(func() {
		defer endTerm(nil)
		lost = panics.Catch(func() error { return s.elector.Hold(renewing, stepDown) })
		if lost != nil {
			s.cluster.Close()
		}
	})
	background.Go(func() {
		if err := announce(term); err != nil {
			logger.V(2).Info("Could not record the election's event", "err", err)
		}
	})
	handover = s.manager.Lead(term, began, handover)
	stopRenewing()
	background.Wait()

	switch cause := context.Cause(term); {
	case lost != nil:
		return lost
	case errors.Is(cause, panics.Err):
		return cause
	case errors.Is(cause, errSteppedDown):
		s.releaseLease(ctx, logger, handover)
		return cause
	case supervisor.Err() != nil:
		s.releaseLease(ctx, logger, handover)
		return nil
	default:
		// The session has failed, so what it knows is no basis for a handover. The Lease is left to lapse.
		return nil
	}
}

func (s *session) releaseLease(ctx context.Context, logger klog.Logger, handover string) {
	if err := s.elector.Release(context.WithoutCancel(ctx), handover); err != nil {
		logger.Error(err, "Leaving the Lease to lapse")
		return
	}
	logger.Info("Released the Lease")
}
