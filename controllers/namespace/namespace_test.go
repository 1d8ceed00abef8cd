package namespace

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

const (
	secret = `{kind: Secret, metadata: {name: key, namespace: shop}}`
	widget = `{kind: Widget, metadata: {name: one, namespace: shop}}`
)

var (
	widgets = loop.API{Group: "example.com", Version: "v1", Kind: "Widget", Resource: "widgets", Namespaced: true}

	deleteSecrets = looptest.DeleteAll("secret -n shop")
	finalize      = looptest.Update("namespace/shop").Subresource("finalize")
	report        = looptest.UpdateStatus("namespace/shop")
)

func terminating(name string) string {
	return fmt.Sprintf(`{kind: Namespace, metadata: {name: %s, deletionTimestamp: %q}, spec: {finalizers: [kubernetes]}}`, name, looptest.At(0))
}

func expectReason(w *looptest.World, reason string) {
	w.T.Helper()
	has := func(c corev1.NamespaceCondition) bool { return c.Reason == reason && c.Status == corev1.ConditionTrue }
	if got := looptest.Object[corev1.Namespace](w, "namespace/shop").Status.Conditions; !slices.ContainsFunc(got, has) {
		w.T.Errorf("no condition has the reason %s: %v", reason, got)
	}
}

func expectRequests(w *looptest.World, call looptest.Call, least, most int) {
	w.T.Helper()
	if got := w.Count(call); got < least || got > most {
		w.T.Errorf("%s was sent %d times, want %d to %d", call, got, least, most)
	}
}

func TestEmptying(t *testing.T) {
	unsupported := apierrors.NewMethodNotSupported(corev1.Resource("secrets"), "this")

	looptest.Run(t, loop.Spec{Setup: Config{}.Setup}, []looptest.Row{{
		Name:  "a namespace that is not being deleted keeps its content",
		Given: []string{`{kind: Namespace, metadata: {name: shop}, spec: {finalizers: [kubernetes]}}`, secret},
	}, {
		Name:  "the content goes once other API servers have had their time",
		Loops: []loop.Spec{{Setup: Config{Settle: 5 * time.Second}.Setup}},
		Given: []string{terminating("shop"), secret, `{kind: Secret, metadata: {name: elsewhere}}`},
		For:   4 * time.Second,
		Then:  []looptest.Step{{For: 2 * time.Second, Want: []looptest.Call{deleteSecrets, finalize}}},
	}, {
		Name:  "nothing else goes while a pod remains",
		Given: []string{terminating("shop"), secret, `{kind: Pod, metadata: {name: web, namespace: shop}, spec: {nodeName: node}}`},
		For:   time.Minute,
		Want:  []looptest.Call{looptest.DeleteAll("pod -n shop"), report},
		Check: func(w *looptest.World) {
			expectReason(w, "SomeResourcesRemain")
			w.ExpectFindings("namespace/shop", "it is being deleted, and still holds pods: 1")
		},
		Then: []looptest.Step{{
			Do:   func(w *looptest.World) { w.Remove("pod/web -n shop") },
			Want: []looptest.Call{deleteSecrets, report, finalize},
		}},
	}, {
		Name:  "a finalizer on its content holds it, and is named",
		Loops: []loop.Spec{{Setup: Config{SyncPeriod: time.Second}.Setup}},
		Given: []string{terminating("shop"), looptest.With(secret, `{metadata: {finalizers: [example.com/pin]}}`)},
		For:   time.Minute,
		Want:  []looptest.Call{deleteSecrets, report},
		Check: func(w *looptest.World) {
			expectReason(w, "SomeFinalizersRemain")
			w.ExpectFindings("namespace/shop", "it is being deleted, and still holds secrets: 1")
		},
		Then: []looptest.Step{{
			Do:   func(w *looptest.World) { w.Remove("secret/key -n shop") },
			For:  2 * time.Second,
			Want: []looptest.Call{report, finalize},
		}},
	}, {
		Name:  "another controller's finalizer is left to it",
		Given: []string{looptest.With(terminating("shop"), `{spec: {finalizers: [kubernetes, example.com/pin]}}`)},
		Want:  []looptest.Call{finalize.With(`{spec: {finalizers: [example.com/pin]}}`)},
		Check: func(w *looptest.World) { w.ExpectFindings("namespace/shop", "*its spec.finalizers*") },
	}, {
		Name:  "one that only such a finalizer holds is emptied object by object",
		Given: []string{looptest.With(terminating("shop"), `{spec: {finalizers: [example.com/pin]}}`), secret},
		Want:  []looptest.Call{looptest.Delete("secret/key -n shop")},
	}, {
		Name:   "and that does not reach a new namespace of its name",
		Before: func(w *looptest.World) { w.Delay(looptest.List("pod -n shop"), 5*time.Second) },
		Given:  []string{looptest.With(terminating("shop"), `{spec: {finalizers: [example.com/pin]}}`)},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.Remove("namespace/shop")
				w.Add(`{kind: Namespace, metadata: {name: shop}}`, secret)
			},
			For: time.Minute, Want: []looptest.Call{report.Failing().AtLeast(0)},
		}},
	}, {
		Name:  "a new namespace of the same name is not emptied for a stale cache",
		Loops: []loop.Spec{{Setup: Config{Settle: 5 * time.Second}.Setup}},
		Given: []string{terminating("shop")},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.HoldWatch("namespace")
				w.Remove("namespace/shop")
				w.Add(`{kind: Namespace, metadata: {name: shop}}`, secret)
			},
			For: time.Minute,
		}},
	}, {
		Name:   "a kind that announces list and refuses it is deleted unseen",
		Before: func(w *looptest.World) { w.Fail(looptest.List("secret -n shop"), unsupported) },
		Given:  []string{terminating("shop"), secret},
		Want:   []looptest.Call{deleteSecrets, finalize},
	}, {
		Name:   "a kind that announces deletecollection and refuses it is deleted one by one",
		Before: func(w *looptest.World) { w.Fail(deleteSecrets, unsupported) },
		Given:  []string{terminating("shop"), secret},
		Want:   []looptest.Call{deleteSecrets.Failing(), looptest.Delete("secret/key -n shop"), finalize},
	}})
}

func TestFaults(t *testing.T) {
	warning := looptest.Warning("namespace/shop", "FailedReconcile")
	listedOnce := func(w *looptest.World) { expectRequests(w, looptest.List("configmap -n shop"), 1, 1) }

	looptest.Run(t, loop.Spec{Setup: Config{}.Setup}, []looptest.Row{{
		Name:   "a refused delete is retried with back-off, and no other kind is listed again",
		Before: func(w *looptest.World) { w.Refuse(deleteSecrets) },
		Given:  []string{terminating("shop"), secret},
		For:    time.Minute,
		Want:   []looptest.Call{deleteSecrets.Failing().Between(4, 10), report, warning},
		Check:  listedOnce,
		Then:   []looptest.Step{{Do: (*looptest.World).Heal, For: time.Minute, Want: []looptest.Call{deleteSecrets.AtLeast(1), report, finalize}}},
	}, {
		Name:   "so is a refused finalize",
		Before: func(w *looptest.World) { w.Refuse(finalize) },
		Given:  []string{terminating("shop")},
		For:    time.Minute,
		Want:   []looptest.Call{finalize.Failing().Between(4, 10), warning},
		Check:  listedOnce,
	}, {
		Name: "it waits for a dead API without requests, and still removes a pod that lands late",
		Before: func(w *looptest.World) {
			w.Serve(widgets)
			w.SetAvailable(widgets.GroupVersion(), false)
		},
		Given: []string{terminating("shop"), widget},
		For:   4 * time.Minute,
		Want:  []looptest.Call{report},
		Check: func(w *looptest.World) {
			listedOnce(w)
			expectReason(w, "DiscoveryFailed")
			w.ExpectFindings("namespace/shop", "*the API example.com/v1 does not answer*")
		},
		Then: []looptest.Step{{
			Do:   func(w *looptest.World) { w.Add(`{kind: Pod, metadata: {name: late, namespace: shop}}`) },
			For:  2 * time.Minute,
			Want: []looptest.Call{looptest.DeleteAll("pod -n shop")},
		}, {
			Do:   func(w *looptest.World) { w.SetAvailable(widgets.GroupVersion(), true) },
			For:  time.Minute,
			Want: []looptest.Call{looptest.DeleteAll("widget -n shop").AtLeast(1), report, finalize},
		}},
	}, {
		Name: "an API that hangs is asked alone",
		Before: func(w *looptest.World) {
			w.Serve(widgets)
			w.Hang(looptest.List("widget -n shop"))
		},
		Given: []string{terminating("shop")},
		For:   3 * time.Minute,
		Want:  []looptest.Call{report, warning},
		Check: func(w *looptest.World) {
			listedOnce(w)
			expectRequests(w, looptest.List("widget -n shop"), 2, 7)
			expectReason(w, "ContentDeletionFailed")
		},
	}})
}

func TestHangingNamespacesDelayNoOtherAndTellOfNoPostponedRequest(t *testing.T) {
	for _, hanging := range []looptest.Call{looptest.DeleteAll("secret -n slow-*"), looptest.Update("namespace/slow-*").Subresource("finalize")} {
		t.Run(hanging.String(), func(t *testing.T) {
			looptest.Test(t, func(w *looptest.World) {
				for i := range 100 {
					w.Add(terminating(fmt.Sprint("slow-", i)), fmt.Sprintf(`{kind: Secret, metadata: {name: key, namespace: slow-%d}}`, i))
				}
				w.Hang(hanging)
				w.Start(loop.Spec{Setup: Config{}.Setup})
				w.Advance(40 * time.Second)
				w.Add(terminating("shop"))
				w.Advance(2 * time.Second)
				w.ExpectCount("namespace/shop", 0)
				w.Advance(time.Minute)
				for _, ns := range looptest.Objects[corev1.Namespace](w, "namespace") {
					if status := ns.Status.String(); strings.Contains(status, "not sent") {
						w.T.Errorf("%s tells of a postponed request: %s", ns.Name, status)
					}
				}
				w.Discard()
			})
		})
	}
}
