package events

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/internal/base/signal"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/runtime/stubserver"
)

// A sink counts the writes of Events. Those in namespaces whose names begin with "slow" hang, and those in "frozen" are refused.
type sink struct {
	*Recorder
	reporter *Reporter

	mu               sync.Mutex
	creates, patches int
}

func (s *sink) serve(r *http.Request) (*http.Response, error) {
	if strings.Contains(r.URL.Path, "/namespaces/slow") {
		timing.Sleep(r.Context(), 30*time.Second)
		return stubserver.Reply(http.StatusOK, "{}")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Method == http.MethodPost {
		s.creates++
	} else {
		s.patches++
	}
	if strings.Contains(r.URL.Path, "/namespaces/frozen") {
		return stubserver.Reply(http.StatusForbidden, "frozen")
	}
	return stubserver.Reply(http.StatusOK, "{}")
}

func (s *sink) warn(namespace, name, message string) {
	s.Record(Event{
		Reporter: s.reporter, About: corev1.ObjectReference{Namespace: namespace, Name: name},
		Type: corev1.EventTypeWarning, Reason: "Failed", Message: message, Time: time.Now(),
	})
	synctest.Wait()
}

func (s *sink) want(t *testing.T, creates, patches int) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.creates != creates || s.patches != patches {
		t.Errorf("%d creates and %d patches, want %d and %d", s.creates, s.patches, creates, patches)
	}
}

func withSink(t *testing.T, test func(*testing.T, *sink)) {
	synctest.Test(t, func(t *testing.T) {
		s, changes := &sink{}, &signal.Broadcast{}
		client, _ := stubserver.Server(s.serve).Connect(t).ForLoop("test", "", false)
		busy := changes.NewTally()
		s.Recorder, s.reporter = Start(t.Context(), busy, func(err error) { t.Error(err) }), &Reporter{Client: client}
		test(t, s)
		s.Stop()
		changes.Await(t.Context(), busy.Zero)
	})
}

func TestRepeatsOfManyObjectsAddNoEventsAndAreForgottenByAge(t *testing.T) {
	withSink(t, func(t *testing.T, s *sink) {
		const objects = 5000
		for range 2 {
			for i := range objects {
				s.warn("ns", fmt.Sprint("object-", i), "no")
				time.Sleep(10 * time.Millisecond)
			}
		}
		time.Sleep(warningMemory + 2*sweepPeriod)
		s.want(t, objects, objects)
		s.Recorder.mu.Lock()
		defer s.Recorder.mu.Unlock()
		if len(s.topics)+len(s.waiting) > 0 {
			t.Errorf("%d topics are remembered", len(s.topics))
		}
	})
}

func TestOneTopicHasABurstAndTenEventsAtMost(t *testing.T) {
	withSink(t, func(t *testing.T, s *sink) {
		for i := range 80 {
			s.warn("ns", "object", fmt.Sprint("request ", i))
			time.Sleep(repeatBatch + time.Second)
		}
		s.want(t, separateMessages+1, burst-separateMessages-1)
	})
}

func TestARefusedEventIsSentAgainOnlyInTheNextPeriod(t *testing.T) {
	withSink(t, func(t *testing.T, s *sink) {
		for _, creates := range []int{1, 2} {
			for range 10 {
				s.warn("frozen", "object", "no")
				time.Sleep(repeatBatch + time.Second)
			}
			s.want(t, creates, 0)
			time.Sleep(period)
		}
	})
}

func TestSlowNamespacesHoldUpNoOthersEvents(t *testing.T) {
	withSink(t, func(t *testing.T, s *sink) {
		for i := range 1000 {
			s.warn(fmt.Sprint("slow-", i%10), fmt.Sprint("object-", i), "no")
		}
		time.Sleep(5 * time.Second)
		s.warn("bystander", "object", "no")
		s.want(t, 1, 0)
	})
}
