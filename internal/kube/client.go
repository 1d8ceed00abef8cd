package kube

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/base/version"
)

const (
	// requestTimeout is a little longer than the API server's own, so that its verdict arrives first.
	requestTimeout = 65 * time.Second
	// throttledTries is how often a request that meets 429 is sent before its caller hears of it.
	throttledTries = 3
	maxBody        = 64 << 20
)

// Client sends requests under one identity.
type Client struct {
	cluster *Cluster
	purpose string
	account *account // nil for the kubeconfig's identity
	rate    *rate.Limiter
	fence   func() error
	// writes and reads are nil for a client that meets no limit.
	writes, reads *gate
}

// Request is one call. Path, if it is set, stands in for Target.
type Request struct {
	Method      string
	Target      Target
	Path        string
	Query       url.Values
	Accept      string
	ContentType string
	IfNoneMatch string
	Body        []byte
	// Owner, if it is known, is the UID of the object's owner. A webhook may be slow for one workload of a namespace alone.
	Owner types.UID
}

// Reply is a whole answer.
type Reply struct {
	Body []byte
	ETag string
}

// Protobuf reports whether bodies may be in protobuf.
func (c *Client) Protobuf() bool { return !c.cluster.jsonOnly }

// Component is [Cluster.Component].
func (c *Client) Component() string { return c.cluster.Component() }

var errReadOnly = errors.New("this connection only reads")

// Fence returns an error while the client may not write.
func (c *Client) Fence() error {
	switch {
	case c.cluster.options.ReadOnly:
		return errReadOnly
	case c.fence == nil:
		return nil
	default:
		return c.fence()
	}
}

// Do sends a request and reads the answer. Once a write is sent it outlives ctx, so that
// a process which is stopping learns the outcome.
func (c *Client) Do(ctx context.Context, r Request) (Reply, error) {
	var reply Reply
	err := c.stream(ctx, r, requestTimeout, func(response *http.Response) (err error) {
		reply.ETag = response.Header.Get("ETag")
		body := bytes.NewBuffer(make([]byte, 0, min(max(response.ContentLength, 0), 1<<20)+bytes.MinRead))
		_, err = body.ReadFrom(http.MaxBytesReader(nil, response.Body, maxBody))
		reply.Body = body.Bytes()
		return err
	})
	return reply, err
}

// Stream gets a body of any length, such as a pod's log, and hands it to read.
func (c *Client) Stream(ctx context.Context, r Request, read func(io.Reader) error) error {
	return c.stream(ctx, r, time.Hour, func(response *http.Response) error { return read(response.Body) })
}

// stream sends a request and hands a successful response to read. It sends again only what
// the server has certainly not carried out: after 429, and after a refused token.
func (c *Client) stream(ctx context.Context, r Request, timeout time.Duration, read func(*http.Response) error) error {
	var refused string
	for try := 1; ; try++ {
		var token string
		var err error
		if c.account != nil {
			token, err = c.account.bearer(ctx, refused)
			if err != nil {
				return err
			}
		}
		err = c.admit(ctx, r, func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			return c.send(ctx, r, token, read)
		})
		switch {
		case Uncertain(err): // That includes a refusal in mid-stream, after which a retry would repeat what was read.
			return err
		case apierrors.IsUnauthorized(err) && token != "" && refused == "":
			refused = token
		case apierrors.IsTooManyRequests(err) && retryAfter(err) > 0 && try < throttledTries && !r.Query.Has("watch"):
			if !timing.Sleep(ctx, retryAfter(err)) {
				return err
			}
		default:
			return err
		}
	}
}

// admit calls send when the limits allow. The fence comes last, since the limits take time.
func (c *Client) admit(ctx context.Context, r Request, send func(context.Context) error) (err error) {
	writing := r.Method != http.MethodGet
	if writing && c.cluster.options.ReadOnly {
		return errReadOnly
	}
	flow := flowOf(r)
	// A webhook can single out one tenant's Namespace or volumes, and that must not make the flow slow for all.
	if caller := callerOf(ctx); caller != nil && writing && flow.namespace == "" {
		flow.namespace = caller.Tenant
	}
	if g := c.gateFor(r); g != nil {
		if c.rate != nil && g.refuses(flow, r.Owner) { // A request that will not be sent must not use up the loop's rate.
			return callerOf(ctx).turnAway(g, flow)
		}
		if c.rate != nil {
			if err := c.rate.Wait(ctx); err != nil {
				return err
			}
		}
		var s *seat
		s, err = g.enter(ctx, flow, r.Owner)
		if err != nil {
			return err
		}
		defer func() { s.leave(overloaded(err)) }()
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if !writing || c.fence == nil {
		return send(ctx)
	}
	if err := c.fence(); err != nil {
		return err
	}
	return send(c.cluster.life)
}

func (c *Client) gateFor(r Request) *gate {
	switch {
	case r.Method == http.MethodGet:
		return c.reads
	case c.writes != nil && r.Target.API == Events:
		return c.cluster.events
	default:
		return c.writes
	}
}

func (c *Client) send(ctx context.Context, r Request, token string, read func(*http.Response) error) error {
	request, err := c.build(ctx, r)
	if err != nil {
		return err
	}
	client := c.cluster.own
	if token != "" {
		client = c.cluster.bearer
		request.Header.Set("Authorization", "Bearer "+token)
	}
	began, host := time.Now(), c.cluster.base.Host
	response, err := client.Do(request)
	c.cluster.latency.WithLabelValues(r.Method, host).Observe(time.Since(began).Seconds())
	if err != nil {
		c.cluster.requests.WithLabelValues("<error>", r.Method, host).Inc()
		if token == "" && ctx.Err() == nil {
			c.cluster.noteFailure(err)
		}
		return uncertainError{err}
	}
	defer func() { _ = response.Body.Close() }()
	code := response.StatusCode
	c.cluster.requests.WithLabelValues(strconv.Itoa(code), r.Method, host).Inc()
	if token == "" {
		c.cluster.noteAnswer(code)
	}
	if code < http.StatusMultipleChoices || code == http.StatusNotModified {
		if err := read(response); err != nil {
			return uncertainError{err}
		}
		return nil
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20)) // After an error, what did arrive is enough to go by.
	return failure(r, response, body)
}

func (c *Client) build(ctx context.Context, r Request) (*http.Request, error) {
	if r.Path == "" {
		var err error
		r.Path, err = r.Target.path()
		if err != nil {
			return nil, err
		}
	}
	address := *c.cluster.base
	address.Path, address.RawPath = strings.TrimSuffix(address.Path, "/")+r.Path, ""
	address.RawQuery = r.Query.Encode()
	request, err := http.NewRequestWithContext(ctx, r.Method, address.String(), bytes.NewReader(r.Body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", version.UserAgent(c.Component())+" "+c.purpose)
	if !c.Protobuf() && strings.HasPrefix(r.Accept, Protobuf) {
		_, r.Accept, _ = strings.Cut(r.Accept, ",")
	}
	request.Header.Set("Accept", cmp.Or(r.Accept, JSON))
	if r.Body != nil {
		request.Header.Set("Content-Type", cmp.Or(r.ContentType, JSON))
	}
	if r.IfNoneMatch != "" {
		request.Header.Set("If-None-Match", r.IfNoneMatch)
	}
	return request, nil
}
