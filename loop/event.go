package loop

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/lru"

	"github.com/minikcm/minikcm/internal/kube"
)

// Event reports something normal about an object. Events are sent in the background, and
// their failure fails no pass. One that repeats raises the count of the first.
func (c *Client[T]) Event(p *Pass, o T, reason, format string, args ...any) {
	c.record(p, o, corev1.EventTypeNormal, reason, fmt.Sprintf(format, args...))
}

// Warn is [Client.Event] for something that is wrong.
func (c *Client[T]) Warn(p *Pass, o T, reason, format string, args ...any) {
	c.record(p, o, corev1.EventTypeWarning, reason, fmt.Sprintf(format, args...))
}

func (c *Client[T]) record(p *Pass, o T, severity, reason, message string) {
	if p.Rehearsal() {
		if severity == corev1.EventTypeWarning {
			c.note(p, o, Finding{Text: message}, reason)
		}
		return
	}
	if len(message) > maxEventMessage {
		message = strings.ToValidUTF8(message[:maxEventMessage], "")
	}
	about := corev1.ObjectReference{
		APIVersion: c.API().GroupVersion().String(), Kind: c.API().Kind, Namespace: o.GetNamespace(), Name: o.GetName(), UID: o.GetUID(),
	}
	p.Logger().V(2).Info("Event", "kind", about.Kind, "object", KeyOf(o), "reason", reason, "message", message)
	c.loop.manager.events.add(event{topic{c.loop, about, severity, reason}, message}, o.GetResourceVersion(), p.Now())
}

const (
	maxEventMessage = 4096
	// Each object and reason may have a burst of events, and then one in every period.
	eventBurst, eventPeriod = 25, 5 * time.Minute
	// As upstream, the messages after a topic's ninth go into one event, until it has been quiet for a while.
	separateMessages, quietPeriod = 9, 10 * time.Minute
	combined, combinedBatch       = "(combined from similar events): ", 2 * time.Second
	// How many events wait at most, and how many events and budgets are remembered.
	eventBacklog, eventMemory = 2048, 1024
	eventSenders, eventTries  = 2, 4
)

var events = Typed[*corev1.Event](kube.Events)

type topic struct {
	loop             *Loop
	about            corev1.ObjectReference
	severity, reason string
}

type event struct {
	topic
	message string
}

// series is an event and its repeats.
type series struct {
	event
	name, version string
	first, last   time.Time
	count         int32
	stored        bool // the API server has it
	queued        bool
}

// recorder sends the events of all loops. client-go's links every API type and keeps several goroutines for each loop.
type recorder struct {
	pending tally
	stop    context.CancelFunc
	backlog chan *series

	mu     sync.Mutex
	recent *lru.Cache // *series by event, and *budget by topic
}

func (r *recorder) start(m *Manager) {
	var ctx context.Context
	ctx, r.stop = context.WithCancel(m.life)
	r.pending.changed = m.changes.announce
	r.backlog, r.recent = make(chan *series, eventBacklog), lru.New(eventMemory)
	for range eventSenders {
		m.running.Go(func() {
			for {
				select {
				case s := <-r.backlog:
					r.deliver(ctx, s)
					r.pending.done()
				case <-ctx.Done():
					return
				}
			}
		})
	}
}

func remembered[T any](cache *lru.Cache, key lru.Key, fresh func() *T) *T {
	cached, _ := cache.Get(key)
	value, ok := cached.(*T)
	if !ok {
		value = fresh()
		cache.Add(key, value)
	}
	return value
}

func (r *recorder) add(e event, version string, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	b := remembered(r.recent, e.topic, func() *budget { return &budget{writes: rate.NewLimiter(rate.Every(eventPeriod), eventBurst)} })
	key := e
	if _, known := r.recent.Get(e); !known && b.crowded(now) {
		key.message, e.message = combined, combined+e.message
	}
	s := remembered(r.recent, key, func() *series { return &series{name: eventName(e.about.Name), first: now} })
	s.event, s.count, s.last, s.version = e, s.count+1, now, version
	if s.queued || !b.writes.AllowN(now, 1) {
		return
	}
	if s.queued = true; key.message == combined {
		time.AfterFunc(combinedBatch, func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.enqueue(s)
		})
	} else {
		r.enqueue(s)
	}
}

func (r *recorder) enqueue(s *series) {
	r.pending.add()
	select {
	case r.backlog <- s:
	default:
		s.queued = false
		r.pending.done()
		s.loop.logger.V(2).Info("Dropping an event, since too many are waiting", "reason", s.reason)
	}
}

// budget is what one topic has used up.
type budget struct {
	writes   *rate.Limiter
	messages int // different ones, since the topic was last quiet
	last     time.Time
}

// crowded counts a new message, and reports whether it is to be combined with the others that follow.
func (b *budget) crowded(now time.Time) bool {
	if now.Sub(b.last) > quietPeriod {
		b.messages = 0
	}
	b.messages, b.last = b.messages+1, now
	return b.messages > separateMessages
}

// eventName ends in the time, so that a plain list shows each object's events in order.
func eventName(object string) string {
	name := fmt.Sprintf("%s.%x", object, time.Now().UnixNano())
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return string(uuid.NewUUID())
	}
	return name
}

func (r *recorder) deliver(ctx context.Context, queued *series) {
	r.mu.Lock()
	queued.queued = false
	s := *queued
	r.mu.Unlock()
	var err error
	for try := 1; try <= eventTries; try++ {
		err = s.send(ctx)
		if s.stored && apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) {
			s.stored = !s.stored // it has expired, or an earlier try did land
		} else if !kube.Uncertain(err) && !apierrors.IsTooManyRequests(err) || !kube.Sleep(ctx, kube.BackoffAfter(err, try, firstReconnect, time.Second)) {
			break
		}
	}
	if err != nil {
		s.loop.logger.V(2).Info("Could not send an event", "reason", s.reason, "err", err)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	queued.stored = true
}

func (s *series) send(ctx context.Context) (err error) {
	request := kube.Request{Target: kube.Target{API: events.API(), Namespace: cmp.Or(s.about.Namespace, metav1.NamespaceDefault)}, Accept: kube.AnyEncoding}
	if s.stored {
		request.Method, request.Target.Name, request.ContentType = http.MethodPatch, s.name, string(types.MergePatchType)
		request.Body, err = json.Marshal(Fields{"count": s.count, "message": s.message, "lastTimestamp": metav1.NewTime(s.last)})
	} else {
		about := s.about
		about.ResourceVersion = s.version
		request.Method = http.MethodPost
		request.Body, request.ContentType, err = events.source.encode(&corev1.Event{
			ObjectMeta:     metav1.ObjectMeta{Namespace: request.Target.Namespace, Name: s.name},
			InvolvedObject: about, Type: s.severity, Reason: s.reason, Message: s.message,
			Source: corev1.EventSource{Component: s.loop.component}, ReportingController: s.loop.component,
			FirstTimestamp: metav1.NewTime(s.first), LastTimestamp: metav1.NewTime(s.last), Count: s.count,
		}, s.loop.asLoop)
	}
	if err == nil {
		_, err = s.loop.asLoop.Do(ctx, request)
	}
	return err
}
