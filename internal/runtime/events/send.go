package events

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/runtime/informer"
	"github.com/minikcm/minikcm/internal/runtime/queue"
)

const tries = 4

var source = informer.Typed(kube.Events, reflect.TypeFor[*corev1.Event]())

// nameFor ends in the time, so that a plain list shows each object's Events in order.
// The clock may give two Events the same time, so the later one gets a nanosecond more. The caller holds the lock.
func (r *Recorder) nameFor(object string) string {
	r.lastNamed = max(time.Now().UnixNano(), r.lastNamed+1)
	name := fmt.Sprintf("%s.%x", object, r.lastNamed)
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return string(uuid.NewUUID())
	}
	return name
}

// deliver sends a series as it now is.
func (r *Recorder) deliver(queued *series, turn *queue.Turn) queue.Result {
	r.mu.Lock()
	s := *queued
	r.mu.Unlock()
	if s.unsent == nil {
		return queue.Result{}
	}
	caller := &kube.Caller{Yield: turn.Yield}
	ctx := kube.WithCaller(r.ctx, caller)
	err := s.send(ctx)
	if s.stored && apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) {
		s.stored = !s.stored // It has expired, or an earlier try did land.
		err = s.send(ctx)
	}
	switch {
	case caller.TurnedAway():
		return queue.Result{Outcome: queue.Deferred, Settle: func(release func()) {
			release()
			caller.WakeWhenSeated(turn.Waker())
		}}
	case (kube.Uncertain(err) || apierrors.IsTooManyRequests(err)) && turn.Failures+1 < tries:
		return queue.Result{Outcome: queue.Failed, Err: err}
	case err != nil:
		s.topic.reporter.Logger.V(2).Info("Could not send an event", "reason", s.topic.reason, "err", err)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	queued.stored = queued.stored || err == nil
	repeated, t := queued.unsent != s.unsent, r.topics[*s.topic]
	if t != nil && kube.Refused(err) {
		// Admission would refuse the repeats too, so the topic gives up its burst and tries again in the next period.
		t.writes.AllowN(queued.unsent.at, int(t.writes.TokensAt(queued.unsent.at)))
	}
	if repeated && t != nil && t.writes.AllowN(queued.unsent.at, 1) {
		r.queue.AddAfter(queued, repeatBatch)
		return queue.Result{}
	}
	queued.unsent = nil
	r.waiting[s.Tenant()]--
	if r.waiting[s.Tenant()] == 0 {
		delete(r.waiting, s.Tenant())
	}
	return queue.Result{}
}

func (s *series) send(ctx context.Context) (err error) {
	t, last := s.topic, metav1.NewTime(s.unsent.at)
	request := kube.Request{Target: kube.Target{API: kube.Events, Namespace: cmp.Or(t.namespace, metav1.NamespaceDefault)}, Accept: kube.AnyEncoding}
	if s.stored {
		request.Method, request.Target.Name, request.ContentType = http.MethodPatch, s.name, string(types.MergePatchType)
		request.Body, err = json.Marshal(map[string]any{"count": s.count, "message": s.unsent.message, "lastTimestamp": last})
	} else {
		request.Method = http.MethodPost
		request.Body, request.ContentType, err = source.Encode(&corev1.Event{
			ObjectMeta: metav1.ObjectMeta{Namespace: request.Target.Namespace, Name: s.name},
			InvolvedObject: corev1.ObjectReference{
				APIVersion: t.apiVersion, Kind: t.kind, Namespace: t.namespace, Name: t.name, UID: t.uid, ResourceVersion: s.unsent.resourceVersion,
			},
			Type: t.severity, Reason: t.reason, Message: s.unsent.message,
			Source: corev1.EventSource{Component: t.reporter.Component}, ReportingController: t.reporter.Component,
			FirstTimestamp: metav1.NewTime(s.first), LastTimestamp: last, Count: s.count,
		}, t.reporter.Client)
	}
	if err == nil {
		_, err = t.reporter.Client.Do(ctx, request)
	}
	return err
}
