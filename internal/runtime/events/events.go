// Package events sends the Events of all loops, in the background and with namespaces in turn.
//
// client-go's recorder is not used because it links every API type, and forgets repeats once a few thousand objects complain.
// Here what is remembered expires by age.
package events

import (
	"context"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/minikcm/minikcm/internal/base/signal"
	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/runtime/queue"
)

const (
	maxMessage = 4096
	// Each object and reason may have a burst of writes, and then one in every period.
	burst, period = 25, 5 * time.Minute
	// As upstream, the messages after a topic's ninth go into one Event, until the topic has been quiet for long enough to be forgotten.
	separateMessages, combined = 9, "(combined from similar events): "
	// A warning repeats with its key's retries, which may be minutes apart. Normal events are many, and seldom repeat.
	warningMemory, normalMemory, sweepPeriod = 20 * time.Minute, time.Minute, 30 * time.Second
	// repeatBatch gathers repeats, which only raise a count.
	repeatBatch = 2 * time.Second
	// maxWaiting bounds the Events of one namespace that have yet to be sent.
	maxWaiting = 2048
	senders    = 2
)

// A Reporter is a loop as the source of Events.
type Reporter struct {
	Component string
	Client    *kube.Client
	Logger    klog.Logger
}

// Event is one report.
type Event struct {
	Reporter              *Reporter
	About                 corev1.ObjectReference
	Type, Reason, Message string
	Time                  time.Time
}

// Recorder turns reports into Event objects. One that repeats raises the count of the first.
type Recorder struct {
	ctx   context.Context
	stop  context.CancelFunc
	pool  *queue.Pool
	queue *queue.Queue[*series]
	seed  maphash.Seed

	mu      sync.Mutex
	topics  map[topicID]*topic
	waiting map[string]int // by namespace
	sweeper *time.Timer    // nil while nothing is remembered
	// lastNamed is the time in the latest Event's name, in nanoseconds.
	lastNamed int64
}

type topicID struct {
	reporter                          *Reporter
	apiVersion, kind, namespace, name string
	uid                               types.UID
	severity, reason                  string
}

// A topic is the Events with one object and one reason.
type topic struct {
	id      *topicID
	writes  *rate.Limiter
	series  []*series
	touched time.Time
}

// A series is an Event and its repeats.
type series struct {
	topic  *topicID
	digest uint64 // of the message
	name   string
	count  int32
	stored bool    // The API server has it.
	unsent *report // nil unless it is waiting to be sent
	first  time.Time
}

type report struct {
	message, resourceVersion string
	at                       time.Time
}

func (s *series) Tenant() string { return s.topic.namespace }

// Start returns a recorder that sends until it is stopped or ctx ends. Busy counts its senders, and fail is told if one panics.
func Start(ctx context.Context, busy *signal.Tally, fail func(error)) *Recorder {
	r := &Recorder{seed: maphash.MakeSeed(), topics: map[topicID]*topic{}, waiting: map[string]int{}}
	r.ctx, r.stop = context.WithCancel(ctx)
	r.pool = queue.NewPool(queue.Options{
		Workers: senders, Clock: clock.RealClock{}, Busy: busy, Fail: fail, AwaitReady: func() bool { return r.ctx.Err() == nil },
	})
	r.queue = queue.New(r.pool, nil, r.deliver)
	r.pool.Start(func() {})
	return r
}

// Stop drops the Events that have not been sent.
func (r *Recorder) Stop() {
	r.stop()
	r.pool.Stop()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sweeper != nil {
		r.sweeper.Stop()
	}
}

// Record sends an Event soon, unless its topic has had its share.
func (r *Recorder) Record(e Event) {
	if len(e.Message) > maxMessage {
		e.Message = strings.ToValidUTF8(strings.Clone(e.Message[:maxMessage]), "")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.topicOf(e)
	s := r.seriesOf(t, maphash.String(r.seed, e.Message), e.Time)
	s.count++
	if slices.Index(t.series, s) == separateMessages {
		e.Message = combined + e.Message
	}
	if s.unsent == nil {
		if r.waiting[s.Tenant()] >= maxWaiting || !t.writes.AllowN(e.Time, 1) {
			return // The count goes out with a later repeat.
		}
		r.waiting[s.Tenant()]++
		if s.count == 1 && len(t.series) <= separateMessages {
			r.queue.Add(s)
		} else {
			r.queue.AddAfter(s, repeatBatch)
		}
	}
	s.unsent = &report{e.Message, e.About.ResourceVersion, e.Time}
}

func (r *Recorder) topicOf(e Event) *topic {
	id := topicID{e.Reporter, e.About.APIVersion, e.About.Kind, e.About.Namespace, e.About.Name, e.About.UID, e.Type, e.Reason}
	t := r.topics[id]
	if t == nil {
		t = &topic{id: new(id), writes: rate.NewLimiter(rate.Every(period), burst)}
		r.topics[id] = t
	}
	t.touched = time.Now()
	if r.sweeper == nil && r.ctx.Err() == nil {
		r.sweeper = time.AfterFunc(sweepPeriod, r.sweep)
	}
	return t
}

func (r *Recorder) seriesOf(t *topic, digest uint64, now time.Time) *series {
	for i, s := range t.series {
		if s.digest == digest || i == separateMessages {
			return s
		}
	}
	s := &series{topic: t.id, digest: digest, name: r.nameFor(t.id.name), first: now}
	t.series = append(t.series, s)
	return s
}

// sweep forgets the topics that have been quiet for a while.
func (r *Recorder) sweep() {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.topics, func(id topicID, t *topic) bool {
		quiet := time.Since(t.touched)
		return quiet > warningMemory || id.severity == corev1.EventTypeNormal && quiet > normalMemory
	})
	if len(r.topics) > 0 && r.ctx.Err() == nil {
		r.sweeper.Reset(sweepPeriod)
		return
	}
	r.topics, r.sweeper = map[topicID]*topic{}, nil // A map keeps the room that it once needed.
}
