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
	"github.com/minikcm/minikcm/controllers/quota"
	"github.com/minikcm/minikcm/controllers/serviceaccount"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/runtime/stubserver"
)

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
