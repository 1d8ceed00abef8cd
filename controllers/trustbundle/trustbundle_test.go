package trustbundle

import (
	"fmt"
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/looptest"
)

func bundleOf(name, signerName, roots string) string {
	return fmt.Sprintf(`{kind: ClusterTrustBundle, metadata: {name: %q}, spec: {signerName: %q, trustBundle: %q}}`, name, signerName, roots)
}

func publishing(roots func() string) []loop.Spec {
	return []loop.Spec{{Setup: Config{Roots: func() ([]byte, error) { return []byte(roots()), nil }}.Setup}}
}

func TestPublisher(t *testing.T) {
	const name = "kubernetes.io:kube-apiserver-serving:ba7816bf8f01cfea414140de" // It begins the SHA-256 of "abc".
	const ref = "clustertrustbundle/" + name
	abc := publishing(func() string { return "abc" })
	create := looptest.Create(ref).With(`{spec: {signerName: %q, trustBundle: abc}}`, signer)
	outdated := bundleOf("old", signer, "old")

	looptest.Run(t, abc[0], []looptest.Row{{
		Name:  "the bundle is made, restored and made again",
		Given: []string{bundleOf("foreign", "example.com/other", "x")},
		Want:  []looptest.Call{create},
		Check: func(w *looptest.World) { w.ExpectFindings(ref, "it publishes*") },
		Then: []looptest.Step{
			{
				Do:   func(w *looptest.World) { w.Edit(ref, `{spec: {trustBundle: forged}}`) },
				Want: []looptest.Call{looptest.Update(ref).With(`{spec: {trustBundle: abc}}`)},
			},
			{Do: func(w *looptest.World) { w.Delete(ref) }, Want: []looptest.Call{create}},
		},
	}, {
		Name:   "an outdated bundle stays until the new one exists",
		Before: func(w *looptest.World) { w.Refuse(looptest.Create(ref)) },
		Given:  []string{outdated},
		Want:   []looptest.Call{create.Failing().AtLeast(1)},
		Check:  func(w *looptest.World) { w.ExpectFindings("clustertrustbundle/old", "*is replaced by "+name) },
		Then:   []looptest.Step{{Do: (*looptest.World).Heal, For: time.Minute, Want: []looptest.Call{create, looptest.Delete("clustertrustbundle/old")}}},
	}, {
		Name: "a rotated file is published",
		Loops: publishing(func() string {
			if time.Since(looptest.Epoch) < 10*time.Second {
				return "old"
			}
			return "abc"
		}),
		Want: []looptest.Call{looptest.Create("clustertrustbundle")},
		Then: []looptest.Step{{For: 20 * time.Second, Want: []looptest.Call{create, looptest.Delete("clustertrustbundle")}}},
	}, {
		Name: "without certificates, nothing is deleted", Loops: publishing(func() string { return "" }), Given: []string{outdated},
	}, {
		Name:   "an API that appears is used without a restart",
		Before: func(w *looptest.World) { w.Withdraw("clustertrustbundle") },
		For:    time.Minute,
		Check: func(w *looptest.World) {
			if watches := w.Count(looptest.Watch("clustertrustbundle")); watches > 0 || w.Log() != "" {
				w.T.Errorf("%d watches, and the log %q", watches, w.Log())
			}
		},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) { w.Serve(kinds.ClusterTrustBundles.API()) }, For: 2 * time.Minute, Want: []looptest.Call{create},
		}},
	}})
}
