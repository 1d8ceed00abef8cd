package controllers_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/minikcm/minikcm/controllers/aggregation"
	"github.com/minikcm/minikcm/controllers/legacytoken"
	"github.com/minikcm/minikcm/controllers/serviceaccount"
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
