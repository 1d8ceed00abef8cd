package controllers_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/minikcm/minikcm/controllers/aggregation"
	"github.com/minikcm/minikcm/controllers/legacytoken"
	"github.com/minikcm/minikcm/controllers/namespace"
	"github.com/minikcm/minikcm/controllers/quota"
	"github.com/minikcm/minikcm/controllers/serviceaccount"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/runtime/stubserver"
)

var emptying = namespace.Config{Settle: time.Second}

func (w *world) doom(name string) {
	w.put("namespaces", "", name, `metadata: {deletionTimestamp: "2000-01-01T00:00:00Z"}, spec: {finalizers: [kubernetes]}`)
}

// serveGroup makes discovery show one API group, with one resource.
func (w *world) serveGroup(group, resource, freshness string) {
	version := fields{"version": "v1", "freshness": freshness, "resources": []fields{offerOf(resource)}}
	w.locked(func() { w.groups = []fields{{"metadata": fields{"name": group}, "versions": []fields{version}}} })
}

func TestARefusalInANamespaceIsRetriedWithBackOffAndWithoutListingOtherKinds(t *testing.T) {
	for name, refused := range map[string]func(request) bool{
		"of its content":   func(r request) bool { return r.verb == "deletecollection" && r.resource == "configmaps" },
		"of its finalizer": func(r request) bool { return r.subresource == "finalize" },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.put("configmaps", "ns", "kept", "")
				w.doom("ns")
				w.intercept(refuse(refused))
				w.run(emptying.Setup)
				w.pass(1100 * time.Millisecond)
				sent := w.during(time.Minute)
				w.expect(sent["list secrets"]+sent["list pods"] == 0, "it listed other kinds: %v", sent)
				w.expect(sent["get namespaces"] > 3 && sent["get namespaces"] < 10, "the retries cost %v", sent)
				w.expect(fmt.Sprint(w.warned()) == "[ns: FailedReconcile]", "the warnings are %q", w.warned())
				w.intercept(nil)
				w.pass(time.Minute)
				w.expect(!w.exists("namespaces", "", "ns") && !w.exists("configmaps", "ns", "kept"), "it has not gone")
				w.expectNoAlarm()
			})
		})
	}
}

func TestANamespaceGoesThoughAnAnnouncedVerbIsRefused(t *testing.T) {
	for _, verb := range []string{"list", "deletecollection"} {
		t.Run(verb, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.put("configmaps", "ns", "one", "")
				w.doom("ns")
				w.intercept(func(r request) (*http.Response, error) {
					if r.verb == verb && r.resource == "configmaps" {
						return stubserver.Failure(http.StatusMethodNotAllowed, "MethodNotAllowed", "not here")
					}
					return nil, nil
				})
				w.run(emptying.Setup)
				w.pass(2 * time.Second)
				w.expect(!w.exists("namespaces", "", "ns") && !w.exists("configmaps", "ns", "one"), "it has not gone")
				w.expectNoAlarm()
			})
		})
	}
}

func TestANamespaceWaitsForADeadAPIWithoutRequests(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serveGroup("example.com", "widgets", "Stale")
		w.put("widgets", "ns", "one", "")
		w.doom("ns")
		w.run(emptying.Setup)
		w.pass(2 * time.Second)
		sent := w.during(4 * time.Minute)
		w.expect(len(sent) == 0 && w.shows("namespaces", "", "ns", "DiscoveryFailed"), "waiting cost %v", sent)

		w.put("pods", "ns", "late", "")
		w.pass(2 * time.Minute)
		w.expect(!w.exists("pods", "ns", "late"), "a pod that landed late is still there")

		w.serveGroup("example.com", "widgets", "Current")
		w.pass(time.Minute)
		w.expect(!w.exists("namespaces", "", "ns") && !w.exists("widgets", "ns", "one"), "it has not gone")
	})
}

func TestANamespaceAsksAHangingAPIAlone(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serveGroup("example.com", "widgets", "Current")
		w.doom("ns")
		w.intercept(hang(func(r request) bool { return r.resource == "widgets" }))
		w.run(emptying.Setup)
		w.pass(10 * time.Second)
		sent := w.during(3 * time.Minute)
		w.expect(sent["list secrets"] == 0 && sent["list widgets"] > 0 && sent["list widgets"] < 7, "waiting cost %v", sent)
		w.expect(w.shows("namespaces", "", "ns", "ContentDeletionFailed"), "its conditions say nothing")
	})
}

func TestHangingNamespacesDelayNoOtherAndTellOfNoPostponedRequest(t *testing.T) {
	for name, hangs := range map[string]func(request) bool{
		"their content":   inSlow,
		"their finalizer": func(r request) bool { return r.subresource == "finalize" && strings.HasPrefix(r.name, "slow") },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				for i := range 100 {
					w.put("configmaps", fmt.Sprint("slow-", i), "kept", "")
					w.doom(fmt.Sprint("slow-", i))
				}
				w.intercept(hang(hangs))
				w.run(emptying.Setup)
				w.pass(40 * time.Second)
				w.doom("bystander")
				w.pass(2 * time.Second)
				w.expect(!w.exists("namespaces", "", "bystander"), "the bystander waits")
				w.pass(time.Minute)
				w.locked(func() {
					for _, c := range w.history {
						w.expect(!strings.Contains(fmt.Sprint(c.event), "not sent"), "a status tells of a postponed request: %v", c.event)
					}
				})
				w.expectNoAlarm()
			})
		})
	}
}

func TestANewNamespaceGetsItsAccountBesideManyThatHang(t *testing.T) {
	inWorld(t, func(w *world) {
		w.intercept(hang(inSlow))
		w.run(serviceaccount.Setup)
		for i := range 50 {
			w.put("namespaces", "", fmt.Sprint("slow-", i), "")
		}
		w.put("namespaces", "", "bystander", "")
		w.pass(3 * time.Second)
		w.expect(w.exists("serviceaccounts", "bystander", "default"), "the bystander waits")
	})
}

func TestAWithdrawnAPIFreesNothingInAQuotaAndStopsNoCount(t *testing.T) {
	inWorld(t, func(w *world) {
		const claims = "count/resourceclaims.resource.k8s.io"
		w.put("resourceclaims", "ns", "gpu", "")
		w.put("pods", "ns", "web", "")
		w.put("resourcequotas", "ns", "q", `spec: {hard: {pods: "5", %s: "5"}}`, claims)
		withdrawal := time.Now().Add(time.Minute)
		w.intercept(func(r request) (*http.Response, error) {
			switch {
			case !strings.Contains(r.URL.Path, "resource.k8s.io"):
			case !time.Now().Before(withdrawal):
				return stubserver.Reply(http.StatusNotFound, "404 page not found")
			case r.verb == "watch":
				return stubserver.Stream(r.Request, func(io.Writer) error {
					timing.Sleep(r.Context(), time.Until(withdrawal))
					return nil
				})
			}
			return nil, nil
		})
		w.run(quota.Config{}.Setup)
		w.pass(2 * time.Minute)
		w.expect(w.shows("resourcequotas", "ns", "q", `"used":{"`+claims+`":"1","pods":"1"}`), "the figures have not been kept")
		w.remove("pods", "ns", "web")
		w.pass(time.Second)
		w.expect(w.shows("resourcequotas", "ns", "q", `"used":{"`+claims+`":"1","pods":"0"}`), "the pod has not been refunded")
	})
}

func TestOneNamespacesRefusalDoesNotMarkAnothersRevivedTokenAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		const mark = "kubernetes.io/legacy-token-invalid-since"
		w.put("configmaps", "kube-system", "kube-apiserver-legacy-service-account-token-tracking", `data: {since: "1990-01-01"}`)
		for _, ns := range []string{"slow", "bystander"} {
			w.put("serviceaccounts", ns, "robot", "secrets: [{name: token}]")
			w.put("secrets", ns, "token", "metadata: {annotations: {kubernetes.io/service-account.name: robot}}")
		}
		w.intercept(refuse(inSlow))
		w.run(legacytoken.Config{Period: time.Minute}.Setup)
		w.pass(70 * time.Second)
		w.expect(w.shows("secrets", "bystander", "token", mark), "it has not been marked")
		w.put("secrets", "bystander", "token", "metadata: {labels: null}")
		w.pass(2 * time.Minute)
		w.expect(!w.shows("secrets", "bystander", "token", mark), "it has been marked again")
	})
}

func TestARoleWithABadSelectorKeepsItsRulesAndIsTold(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("clusterroles", "", "sum", "rules: [{verbs: [get]}], aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: '!'}}]}")
		w.run(aggregation.Setup)
		w.pass(time.Minute)
		w.expect(w.shows("clusterroles", "", "sum", "get"), "its rules are gone")
		w.expect(fmt.Sprint(w.warned()) == "[sum: FailedReconcile]", "the warnings are %q", w.warned())
		w.expectNoAlarm()
	})
}
