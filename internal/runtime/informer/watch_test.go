package informer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2/ktesting"

	"github.com/minikcm/minikcm/internal/base/panics"
	"github.com/minikcm/minikcm/internal/base/signal"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/runtime/stubserver"
	"github.com/minikcm/minikcm/loop/meta"
)

// A wire is one cache of one object, and a server whose answers a test can replace.
type wire struct {
	*Informer
	log                         ktesting.Underlier
	lists, wholeLists, watches  atomic.Int32
	onList, onWatch, onDiscover atomic.Pointer[stubserver.Server]
}

func (w *wire) serve(r *http.Request) (*http.Response, error) {
	query := r.URL.Query()
	switch {
	case r.URL.Path == "/apis":
		return (*w.onDiscover.Load())(r)
	case query.Has("watch"):
		w.watches.Add(1)
		return (*w.onWatch.Load())(r)
	case query.Get("limit") == "0":
		w.wholeLists.Add(1)
	case query.Get("limit") != "1":
		w.lists.Add(1)
	}
	return (*w.onList.Load())(r)
}

func answer(with *atomic.Pointer[stubserver.Server], server stubserver.Server) { with.Store(&server) }

func listOfOne(*http.Request) (*http.Response, error) {
	return stubserver.Reply(http.StatusOK, `{"metadata":{"resourceVersion":"5"},"items":[{"metadata":{"name":"a","uid":"a","resourceVersion":"5"}}]}`)
}

// quietFor is a watch that has no event, and then ends with an error or in good order.
func quietFor(d time.Duration, end error) stubserver.Server {
	return func(r *http.Request) (*http.Response, error) {
		return stubserver.Stream(r, func(io.Writer) error {
			timing.Sleep(r.Context(), d)
			return end
		})
	}
}

func failing(code int, reason string) stubserver.Server {
	return func(*http.Request) (*http.Response, error) { return stubserver.Failure(code, reason, "injected") }
}

func onWire(t *testing.T, list, watch stubserver.Server, test func(*testing.T, *wire)) {
	synctest.Test(t, func(t *testing.T) {
		w := &wire{}
		answer(&w.onList, list)
		answer(&w.onWatch, watch)
		logger := ktesting.NewLogger(ktesting.NopTL{}, ktesting.NewConfig(ktesting.BufferLogs(true)))
		w.log = logger.GetSink().(ktesting.Underlier)
		life, end := context.WithCancelCause(t.Context())
		f := NewFactory(Options{
			Reader: stubserver.Server(w.serve).Connect(t).Unfenced("test"), Logger: logger, Metrics: prometheus.NewRegistry(),
			Life: life, Fail: end, Running: &panics.Group{Fail: end}, Changes: &signal.Broadcast{},
		})
		api := meta.API{Group: "example.com", Version: "v1", Kind: "ConfigMap", Resource: "things"}
		w.Informer = f.For(new(Typed(api, reflect.TypeFor[*corev1.ConfigMap]()).Optional()))
		f.Start()
		defer f.Running.Wait()
		defer end(nil)
		test(t, w)
	})
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (w *wire) want(t *testing.T, complaints, unreadable int) {
	t.Helper()
	if got := strings.Count(w.log.GetBuffer().String(), "Cannot list or watch"); got != complaints {
		t.Errorf("the log has %d complaints, want %d", got, complaints)
	}
	if got := testutil.CollectAndCount(w.factory.complaints.failing); got != unreadable {
		t.Errorf("the metric names %d resources, want %d", got, unreadable)
	}
}

func TestWhichEndsOfAWatchBreakTheContact(t *testing.T) {
	withheldHeaders := func(r *http.Request) (*http.Response, error) {
		timing.Sleep(r.Context(), 30*time.Second)
		return nil, errors.New("stream error: INTERNAL_ERROR")
	}
	for name, c := range map[string]struct {
		watch  stubserver.Server
		broken bool
	}{
		"a reset stream":         {quietFor(30*time.Second, errors.New("stream error: INTERNAL_ERROR")), false},
		"an early end":           {quietFor(30*time.Second, nil), false},
		"a proxy's late headers": {withheldHeaders, false},
		"a lost connection":      {quietFor(30*time.Second, errors.New("http2: client connection lost")), true},
	} {
		onWire(t, listOfOne, c.watch, func(t *testing.T, w *wire) {
			pass(5*time.Minute + 15*time.Second)
			if broken := w.ConnectedFor() < 5*time.Minute; broken != c.broken || w.Problem() != nil || w.lists.Load() != 1 {
				t.Errorf("%s: in touch for %v after %d lists, with the problem %v", name, w.ConnectedFor(), w.lists.Load(), w.Problem())
			}
			w.want(t, 0, 0)
		})
	}
}

func TestOnlyAnOutageIsAnsweredWithAList(t *testing.T) {
	for code, outage := range map[int]bool{http.StatusTooManyRequests: false, http.StatusServiceUnavailable: true} {
		onWire(t, listOfOne, quietFor(10*time.Second, nil), func(t *testing.T, w *wire) {
			pass(time.Second)
			answer(&w.onWatch, failing(code, ""))
			answer(&w.onList, failing(code, ""))
			pass(90 * time.Second)
			w.want(t, 1, 1)
			answer(&w.onWatch, quietFor(time.Hour, nil))
			answer(&w.onList, listOfOne)
			pass(15 * time.Second)
			if listed, broken := w.lists.Load() > 1, w.ConnectedFor() < time.Minute; listed != outage || broken != outage || w.watches.Load() > 25 {
				t.Errorf("%d: %d lists and %d watches, and in touch for %v", code, w.lists.Load(), w.watches.Load(), w.ConnectedFor())
			}
			w.want(t, 1, 0)
		})
	}
}

func TestASlowFailureIsLoggedOnce(t *testing.T) {
	slowly := func(r *http.Request) (*http.Response, error) {
		timing.Sleep(r.Context(), 10*time.Second)
		return stubserver.Failure(http.StatusGatewayTimeout, "Timeout", "injected")
	}
	for _, list := range []stubserver.Server{slowly, listOfOne} {
		onWire(t, list, slowly, func(t *testing.T, w *wire) {
			pass(10 * time.Minute)
			w.want(t, 1, 1)
		})
	}
}

func TestAListThatOutlastsTheHistoryIsRepeatedInOnePiece(t *testing.T) {
	onWire(t, listOfOne, failing(http.StatusGone, "Expired"), func(t *testing.T, w *wire) {
		synctest.Wait()
		answer(&w.onWatch, quietFor(time.Hour, nil))
		pass(time.Second)
		if w.lists.Load() != 1 || w.wholeLists.Load() != 1 || w.Problem() != nil {
			t.Errorf("%d lists in pages and %d in one piece, with the problem %v", w.lists.Load(), w.wholeLists.Load(), w.Problem())
		}
	})
}

func TestAWatchThatDoesNotShowAWriteIsRestarted(t *testing.T) {
	onWire(t, listOfOne, quietFor(time.Hour, nil), func(t *testing.T, w *wire) {
		pass(time.Minute)
		answer(&w.onWatch, func(r *http.Request) (*http.Response, error) {
			return stubserver.Stream(r, func(out io.Writer) error {
				_, err := fmt.Fprint(out, `{"type":"ADDED","object":{"metadata":{"name":"b","uid":"b","resourceVersion":"6"}}}`)
				<-r.Context().Done()
				return err
			})
		})
		var shown atomic.Bool
		pending := NewPending(func() { shown.Store(true) })
		w.ExpectWritten(pending, configMap("b", "b", 6))
		pending.Done()
		pass(2*silenceLimit + time.Second)
		if !shown.Load() || w.watches.Load() != 2 || w.lists.Load() != 1 {
			t.Errorf("shown is %v after %d watches and %d lists", shown.Load(), w.watches.Load(), w.lists.Load())
		}
	})
}

func TestAResourceThatRefusesWatchesIsPolled(t *testing.T) {
	onWire(t, listOfOne, failing(http.StatusMethodNotAllowed, "MethodNotAllowed"), func(t *testing.T, w *wire) {
		pass(10*pollPeriod + time.Second)
		if w.lists.Load() != 11 || w.Problem() != nil {
			t.Errorf("%d lists, with the problem %v", w.lists.Load(), w.Problem())
		}
	})
}

func TestCachedObjectsGoOnlyIfDiscoveryAgreesThatTheirAPIIsWithdrawn(t *testing.T) {
	const group = `{"metadata":{"name":"example.com"},"versions":[{"version":"v1","resources":[{"resource":"things","responseKind":{"kind":"Thing"}}]}]}`
	for groups, withdrawn := range map[string]bool{"": true, group: false} {
		onWire(t, listOfOne, quietFor(10*time.Second, nil), func(t *testing.T, w *wire) {
			pass(time.Second)
			answer(&w.onDiscover, func(*http.Request) (*http.Response, error) {
				return stubserver.Reply(http.StatusOK, `{"kind":"APIGroupDiscoveryList","items":[`+groups+`]}`)
			})
			answer(&w.onWatch, failing(http.StatusNotFound, "NotFound"))
			answer(&w.onList, failing(http.StatusNotFound, "NotFound"))
			pass(time.Minute)
			if (w.Count("") == 0) != withdrawn || w.Served() == withdrawn || (w.Problem() == nil) != withdrawn {
				t.Errorf("%d objects are left; served is %v, with the problem %v", w.Count(""), w.Served(), w.Problem())
			}
		})
	}
}
