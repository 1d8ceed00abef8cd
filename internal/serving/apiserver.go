package serving

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"

	"github.com/minikcm/minikcm/internal/base/timing"
)

var (
	errCannotAsk = errors.New("cannot ask the API server")
	errNotFound  = errors.New("404 Not Found")
)

// maxReplyBytes is above the largest object that an API server stores.
const maxReplyBytes = 4 << 20

// apiServer sends questions with client-go's transport. Its request builder is not
// used, because that logs bodies at -v=8, and a TokenReview's body is a token.
type apiServer struct {
	flag       string
	kubeconfig Kubeconfig
	route      atomic.Pointer[route]
	rereads    rate.Sometimes
	inFlight   *semaphore.Weighted
}

type route struct {
	base      *url.URL
	transport http.RoundTripper
}

// newAPIServer returns nil if there is no kubeconfig.
func newAPIServer(flag string, kubeconfig Kubeconfig) (*apiServer, error) {
	if kubeconfig == nil {
		return nil, nil
	}
	s := &apiServer{flag: flag, kubeconfig: kubeconfig, rereads: rate.Sometimes{Interval: time.Second}, inFlight: semaphore.NewWeighted(maxReviews)}
	if err := s.readKubeconfig(); err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return s, nil
}

func (s *apiServer) readKubeconfig() error {
	config, err := s.kubeconfig()
	if err != nil {
		return err
	}
	config = rest.CopyConfig(config)
	if config.UserAgent == "" {
		config.UserAgent = rest.DefaultKubernetesUserAgent()
	}
	var r route
	r.base, _, err = rest.DefaultServerUrlFor(config)
	if err != nil {
		return err
	}
	r.transport, err = rest.TransportFor(config)
	if err != nil {
		return err
	}
	s.route.Store(&r)
	return nil
}

// ask posts review to path and returns the answered review. If review is nil, it gets the object at path.
func ask[T any](ctx context.Context, s *apiServer, path string, review *T) (_ *T, err error) {
	method, body := http.MethodGet, []byte(nil)
	if review != nil {
		method = http.MethodPost
		body, err = json.Marshal(review)
		if err != nil {
			return nil, err
		}
	}
	answer := new(T)
	content, err := s.exchange(ctx, method, path, body)
	if err == nil {
		err = json.Unmarshal(content, answer)
	}
	if err != nil {
		return nil, fmt.Errorf("%w with %s: %s %s: %w", errCannotAsk, s.flag, method, path, err)
	}
	return answer, nil
}

// exchange asks again while the API server sheds or fails the question, so that one such answer does not cost a scrape.
func (s *apiServer) exchange(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	for try := 1; ; try++ {
		got, err := s.attempt(ctx, method, path, body)
		again := got.code == http.StatusTooManyRequests || got.code >= http.StatusInternalServerError || brokeOff(err)
		pause := max(timing.Backoff(try, firstReviewPause, reviewTimeout), got.retryAfter)
		if again && try < reviewTries && timing.Sleep(ctx, pause) {
			continue
		}
		if err != nil {
			return nil, err
		}
		return got.content()
	}
}

// brokeOff tells a connection that was lost from an API server that is down or not trusted, for which a caller should not be kept waiting.
func brokeOff(err error) bool {
	return utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err) || errors.Is(err, io.ErrUnexpectedEOF)
}

func (s *apiServer) attempt(ctx context.Context, method, path string, body []byte) (reply, error) {
	if err := s.inFlight.Acquire(ctx, 1); err != nil {
		return reply{}, err
	}
	defer s.inFlight.Release(1)
	got, err := s.route.Load().send(ctx, method, path, body)
	if err != nil || got.code == http.StatusUnauthorized {
		// The credentials or the CA may have been renewed. If the file is unreadable, the old ones stay.
		s.rereads.Do(func() { _ = s.readKubeconfig() })
		return s.route.Load().send(ctx, method, path, body)
	}
	return got, nil
}

type reply struct {
	code       int
	retryAfter time.Duration
	body       []byte
}

// content returns the body of a success, and an error for anything else.
func (r reply) content() ([]byte, error) {
	switch r.code {
	case http.StatusOK, http.StatusCreated:
		return r.body, nil
	case http.StatusNotFound:
		return nil, errNotFound
	}
	var status metav1.Status
	_ = json.Unmarshal(r.body, &status) // A proxy's reply is never quoted, since it may even echo the token.
	return nil, fmt.Errorf("%d %s: %s", r.code, http.StatusText(r.code), status.Message)
}

// send follows no redirect, so that a token goes to the kubeconfig's server and nowhere else.
func (r *route) send(ctx context.Context, method, path string, body []byte) (reply, error) {
	request, err := http.NewRequestWithContext(ctx, method, r.base.JoinPath("/", path).String(), bytes.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json")
	response, err := r.transport.RoundTrip(request)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	seconds, _ := strconv.ParseInt(response.Header.Get("Retry-After"), 10, 32) // 0 if there is none
	content, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	return reply{code: response.StatusCode, retryAfter: time.Duration(seconds) * time.Second, body: content}, err
}
