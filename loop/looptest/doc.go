// Package looptest runs real loops, on the real runtime, against an API server in memory and on virtual time.
// A test of a minute's back-off takes milliseconds.
//
// A [Row] is a world, and the writes and Events that are expected in it. Any other write or Event fails the row:
//
//	looptest.Run(t, loop.Spec{Setup: Setup}, []looptest.Row{{
//		Name:  "a namespace gets its account, and gets it back",
//		Given: []string{`{kind: Namespace, metadata: {name: shop}}`},
//		Want:  []looptest.Call{looptest.Create("serviceaccount/default -n shop")},
//		Then: []looptest.Step{{
//			Do:   func(w *looptest.World) { w.Delete("serviceaccount/default -n shop") },
//			Want: []looptest.Call{looptest.Create("serviceaccount/default -n shop")},
//		}},
//	}})
//
// # Objects
//
// An object is written in YAML. It needs a kind and a name, and a misspelt field of a built-in kind fails the test.
// Its namespace is "default" unless it says otherwise. Its UID is its kind in lower case and its name, as in "replicaset-web",
// with ".NAMESPACE" added outside the default namespace. Only an object that is added for a second time gets a random UID.
//
// A reference such as "pod/web-*" or "pod/web-* -n shop" names objects as kubectl does, with * for any text.
//
// # Time
//
// Each test begins at [Epoch]. Time passes only during a step, and only while every goroutine waits. A watch delivers a change
// a millisecond after the write, and one change at a time, so that a row gives the same writes in every run.
// Retries have jitter: expect them with [Call.AtLeast]. Simulating a day takes about a second, so test longer
// spans by giving objects old timestamps, with [At].
//
// # What the server does not do
//
// It has resourceVersions, conflicts, preconditions, generations, finalizers, graceful deletion, subresources, patches, selectors
// and watches, and one contract test holds it to a real kube-apiserver's answers. It applies no defaults, validates only metadata,
// and has no RBAC or admission. No scheduler, kubelet or other loop runs unless the test starts it.
// Test what depends on any of those with minikcm.Start on envtest.
package looptest
