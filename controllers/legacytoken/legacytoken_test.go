package legacytoken

import (
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

const trackedLong = `{kind: ConfigMap, data: {since: "1990-01-01"},
	metadata: {name: kube-apiserver-legacy-service-account-token-tracking, namespace: kube-system}}`

// generatedToken returns an account, and a token that was generated for it at the epoch.
func generatedToken(namespace string, objects ...string) []string {
	return append(objects, `{kind: ServiceAccount, metadata: {name: robot, namespace: `+namespace+`}, secrets: [{name: token}]}`,
		`{kind: Secret, type: kubernetes.io/service-account-token,
		metadata: {name: token, namespace: `+namespace+`, annotations: {kubernetes.io/service-account.name: robot}}}`)
}

func TestRetirement(t *testing.T) {
	marked := looptest.Patch("secret/token").With(`{metadata: {labels: {%s: "2000-01-01"}}}`, invalidSince)

	looptest.Run(t, loop.Spec{Setup: Config{Period: time.Minute}.Setup}, []looptest.Row{{
		Name:  "an unused token is marked after the period",
		Given: generatedToken("default", trackedLong),
		For:   59 * time.Second,
		Then:  []looptest.Step{{Want: []looptest.Call{marked}}},
	}, {
		Name:  "a marked one is deleted after another",
		Given: generatedToken("default", trackedLong),
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.Edit("secret/token", `{metadata: {labels: {`+invalidSince+`: "1999-12-31"}}}`)
			},
			For:  time.Minute,
			Want: []looptest.Call{looptest.Delete("secret/token")},
		}},
	}, {
		Name:  "one that a pod mounts is kept",
		Given: generatedToken("default", trackedLong, `{kind: Pod, metadata: {name: web}, spec: {volumes: [{name: a, secret: {secretName: token}}]}}`),
		For:   time.Hour,
	}, {
		Name:  "all are kept while their use has not been tracked for the period",
		Given: generatedToken("default", looptest.With(trackedLong, `{data: {since: "2000-01-01"}}`)),
		For:   time.Hour,
	}, {
		Name:  "or is not tracked at all",
		Given: generatedToken("default"),
		For:   time.Hour,
	}})
}

func TestOneNamespacesRefusalDoesNotMarkAnothersRevivedTokenAgain(t *testing.T) {
	looptest.Test(t, func(w *looptest.World) {
		w.Add(generatedToken("default", generatedToken("frozen", trackedLong)...)...)
		w.Refuse(looptest.Patch("secret/token -n frozen"))
		w.Start(loop.Spec{Setup: Config{Period: time.Minute}.Setup})
		w.Advance(70 * time.Second)
		w.ExpectObject("secret/token", `{metadata: {labels: {`+invalidSince+`: "*"}}}`)
		w.Edit("secret/token", `{metadata: {labels: null}}`)
		w.Advance(2 * time.Minute)
		w.ExpectObject("secret/token", `{metadata: {labels: null}}`)
		w.Discard()
	})
}
