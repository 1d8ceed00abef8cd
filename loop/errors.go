package loop

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/minikcm/minikcm/internal/base/panics"
	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/runtime/queue"
)

// Routine reports whether err only shows a race that the next pass settles: a conflict, an object that has just come or gone,
// a namespace that is terminating, a manager that is stopping or cut off, or a request that is [Postponed]. Such an error deserves no event.
func Routine(err error) bool { return every(err, routine) }

func routine(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) ||
		namespaceTerminating(err) || errors.Is(err, errCutOff) || errors.Is(err, context.Canceled) || Postponed(err)
}

// Postponed reports whether a request was not sent, because others like it are slow. That says nothing about
// its object or its API. The key gets another pass when the request's turn has come.
func Postponed(err error) bool { return errors.Is(err, kube.ErrNoSeat) }

// Uncertain reports whether a write that has failed may have been carried out all the same, as after a timeout.
func Uncertain(err error) bool { return kube.Uncertain(err) }

// Absent reports whether the API server has said that an object does not exist. Other 404s come
// for a resource that is not served, or from a proxy, and they prove nothing about the object.
func Absent(err error) bool { return kube.Absent(err) }

// Refused reports whether admission, validation or a limit on size has turned a write down.
func Refused(err error) bool { return kube.Refused(err) }

// TooLarge reports whether a write was refused for its size. The object has then been given a warning already.
func TooLarge(err error) bool { return kube.TooLarge(err) }

// BadInput marks an error that only the object's owner can mend. The pass is tried again as after a refusal by admission,
// and does not count as a failure of the loop. The object gets a warning, unless the loop has sent one.
func BadInput(err error) error {
	if err == nil {
		return nil
	}
	return badInput{err}
}

type badInput struct{ error }

func (b badInput) Unwrap() error { return b.error }

func namespaceTerminating(err error) bool {
	return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// every reports whether each of the errors that are joined in err passes the test.
func every(err error, test func(error) bool) bool {
	joined, ok := errors.AsType[interface {
		error
		Unwrap() []error
	}](err)
	if !ok {
		return err != nil && test(err)
	}
	for _, err := range joined.Unwrap() {
		if !every(err, test) {
			return false
		}
	}
	return true
}

// raceLimit is how many races a key may lose before that counts as a failure.
const raceLimit = 8

func outcomeOf(p *Pass, err error, turnedAway bool) queue.Outcome {
	tenantsFault := func(err error) bool { return routine(err) || kube.Refused(err) || errors.As(err, new(badInput)) }
	switch {
	case p.ctx.Err() != nil, every(err, namespaceTerminating):
		return queue.Succeeded
	case turnedAway && (err == nil || Routine(err)):
		return queue.Deferred
	case err == nil:
		return queue.Succeeded
	case Routine(err) && p.turn.Races+1 < raceLimit:
		return queue.Raced
	case !Routine(err) && every(err, tenantsFault):
		return queue.Refused
	default:
		return queue.Failed
	}
}

// resultLabels names the outcomes in metrics.
var resultLabels = map[queue.Outcome]string{
	queue.Succeeded: "success", queue.Raced: "retry", queue.Deferred: "retry", queue.Refused: "refused", queue.Failed: "error",
}

// report counts a pass. A key that keeps failing is logged once, and stays in minikcm_loop_failing_keys.
func (l *Loop) report(p *Pass, result queue.Result) {
	metrics, err := l.manager.metrics, result.Err
	l.lastPass.Store(time.Now().Unix())
	metrics.passes.WithLabelValues(l.spec.Name, resultLabels[result.Outcome]).Inc()
	if result.Outcome == queue.Succeeded {
		return
	}
	if errors.Is(err, panics.Err) {
		metrics.panics.WithLabelValues(l.spec.Name).Inc()
	}
	if kube.LacksRights(err) {
		l.forbidden.Store(&refusal{err, time.Now()})
	}
	switch news := !p.turn.Early && result.Outcome != p.turn.LastFailure; {
	case news && result.Outcome == queue.Failed:
		p.Logger().Error(firstOf(err), "A pass failed, and will be tried again until it succeeds")
	case news && result.Outcome == queue.Refused:
		p.Logger().Info("A pass was refused, and will be tried again until it succeeds", "cause", firstOf(err))
	default:
		p.Logger().V(4).Info("A pass will be tried again", "err", err, "failures", p.turn.Failures)
	}
	// The third refusal comes after a second or two, which spares the owner those that end by themselves.
	// A loop that pauses for longer does not keep the owner waiting for it.
	earlierRefusals := 2
	if l.spec.RefusalPause > 0 {
		earlierRefusals = 0
	}
	if result.Outcome == queue.Refused && !p.turn.Early && p.turn.Failures == earlierRefusals {
		p.warnOfRefusal(firstOf(err))
	}
}

// firstOf keeps a batch of 500 refusals from filling the log.
func firstOf(err error) error {
	if lines := strings.Split(err.Error(), "\n"); len(lines) > 3 && !errors.Is(err, panics.Err) {
		return fmt.Errorf("%s (and %d more)", lines[0], len(lines)-1)
	}
	return err
}
