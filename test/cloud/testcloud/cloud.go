// Package testcloud is a cloud in the test's own process, behind a loopback HTTP server.
//
// Its instances, balancers and routes outlive the hosts that call it. It logs each call, and a [Fault] makes calls go wrong.
package testcloud

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	cloudprovider "k8s.io/cloud-provider"

	"github.com/minikcm/minikcm/test/cloud/provider"
)

// Cloud is one account of the test cloud.
type Cloud struct {
	server *httptest.Server

	mu        sync.Mutex
	instances map[string]*Instance
	balancers map[string]*Balancer
	everMade  map[string]bool
	routes    []cloudprovider.Route
	serial    int
	calls     []Call
	faults    []*injected
	dismissed map[string]bool
	afterEach func(Call)
}

// Call is an entry of the log.
type Call struct {
	provider.Request
	Began time.Time
	Ended time.Time // It is zero while the call is under way.
}

// Start serves an empty cloud.
func Start() *Cloud {
	c := &Cloud{
		instances: map[string]*Instance{}, balancers: map[string]*Balancer{}, everMade: map[string]bool{}, dismissed: map[string]bool{},
	}
	c.server = httptest.NewServer(http.HandlerFunc(c.serve))
	return c
}

// Port is where the cloud listens, on loopback.
func (c *Cloud) Port() int { return c.server.Listener.Addr().(*net.TCPAddr).Port }

// Stop ends the calls that are under way, and the server.
func (c *Cloud) Stop() {
	c.server.CloseClientConnections()
	c.server.Close()
}

// Calls lists the calls of a method about a subject, the oldest first. An empty method or subject stands for any.
func (c *Cloud) Calls(method provider.Method, subject string) (calls []Call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, call := range c.calls {
		if matches(call.Request, method, subject) {
			calls = append(calls, call)
		}
	}
	return calls
}

// AfterEach runs f once each call has taken effect, and before its caller gets the answer.
func (c *Cloud) AfterEach(f func(Call)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.afterEach = f
}

// Dismiss drops what a killed caller has sent and the cloud has not applied yet, which could otherwise overtake its successor's calls.
func (c *Cloud) Dismiss(caller string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dismissed[caller] = true
}

func matches(request provider.Request, method provider.Method, subject string) bool {
	return (method == "" || method == request.Method) && (subject == "" || subject == request.Subject)
}

func (c *Cloud) serve(w http.ResponseWriter, r *http.Request) {
	// The server notices that a caller has left only once the whole body has been read.
	body, err := io.ReadAll(r.Body)
	var request provider.Request
	if err != nil || json.Unmarshal(body, &request) != nil {
		http.Error(w, "the request is cut short", http.StatusBadRequest)
		return
	}
	index, fault := c.begin(request)
	abandoned := !fault.wait(r.Context())
	answer, afterwards := c.end(index, fault.Fault, abandoned)
	afterwards()
	_ = json.NewEncoder(w).Encode(answer)
}

func (c *Cloud) begin(request provider.Request) (index int, fault injected) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls = append(c.calls, Call{Request: request, Began: time.Now()})
	at := slices.IndexFunc(c.faults, func(f *injected) bool { return f.strikes(request) })
	if at >= 0 {
		c.faults[at].struck++
		fault = *c.faults[at]
	}
	return len(c.calls) - 1, fault
}

func (c *Cloud) end(index int, fault Fault, abandoned bool) (answer provider.Answer, afterwards func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls[index].Ended = time.Now()
	call, afterEach := c.calls[index], c.afterEach
	if abandoned || c.dismissed[call.Caller] {
		return provider.Answer{Error: "the caller has left"}, func() {}
	}
	return c.answer(call.Request, fault), func() {
		if afterEach != nil {
			afterEach(call)
		}
	}
}
