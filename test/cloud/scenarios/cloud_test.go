package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"time"

	cloudprovider "k8s.io/cloud-provider"

	"github.com/minikcm/minikcm/test/cloud/provider"
	"github.com/minikcm/minikcm/test/cloud/testcloud"
	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

type fault = testcloud.Fault

// firstBackOff is safely less than the wait after a first failure, which is about five seconds.
const firstBackOff = 2500 * time.Millisecond

// balancers is a view of the cloud's balancers, such as "web[80]->a,b".
func (s *stage) balancers() any {
	return scene.Words(s.cloud.Balancers(), func(b testcloud.Balancer) string {
		return fmt.Sprintf("%s%v->%s", b.Service, b.Ports, strings.Join(b.Backends, ","))
	})
}

// routes is a view of the cloud's routes, such as "a=10.128.0.0/24".
func (s *stage) routes() any {
	return scene.Words(s.cloud.Routes(), func(r cloudprovider.Route) string { return string(r.TargetNode) + "=" + r.DestinationCIDR })
}

func (s *stage) awaitBalancers(want string) {
	s.T.Helper()
	s.AwaitValue("the list of balancers", want, s.balancers)
}

func (s *stage) awaitRoutes(want string) {
	s.T.Helper()
	s.AwaitValue("the list of routes", want, s.routes)
}

// calls is a view of the number of calls that have begun.
func (s *stage) calls(method provider.Method, subject string) scene.View {
	return func() any { return len(s.cloud.Calls(method, subject)) }
}

// awaitCalls waits until at least n calls have begun, and returns them.
func (s *stage) awaitCalls(n int, method provider.Method, subject string) (calls []testcloud.Call) {
	s.T.Helper()
	s.Eventually(fmt.Sprintf("%s has been called %d times for %q", method, n, subject), func() error {
		calls = s.cloud.Calls(method, subject)
		return lab.Want(len(calls) >= n, "%d", len(calls))
	})
	return calls
}

// awaitMoreCalls waits until n further calls have begun.
func (s *stage) awaitMoreCalls(n int, method provider.Method, subject string) {
	s.T.Helper()
	s.awaitCalls(len(s.cloud.Calls(method, subject))+n, method, subject)
}

// expectPauses requires a least time between calls, which a busy machine can only lengthen.
func (s *stage) expectPauses(least time.Duration, calls []testcloud.Call) {
	s.T.Helper()
	for i := 1; i < len(calls); i++ {
		if pause := calls[i].Began.Sub(calls[i-1].Began); pause < least {
			s.T.Errorf("%s for %q was called again after %v, which is less than %v", calls[i].Method, calls[i].Subject, pause, least)
		}
	}
}

// lastCalls gives only the first of a run of like calls, so that polls do not crowd out the rest.
func (s *stage) lastCalls(n int) string {
	calls := slices.CompactFunc(s.cloud.Calls("", ""), func(a, b testcloud.Call) bool {
		return a.Caller == b.Caller && a.Method == b.Method && a.Subject == b.Subject
	})
	var lines []string
	for _, call := range calls[max(0, len(calls)-n):] {
		lines = append(lines, fmt.Sprintln(call.Began.Format("15:04:05.000"), call.Caller, call.Method, call.Subject, call.Backends))
	}
	return strings.Join(lines, "")
}
