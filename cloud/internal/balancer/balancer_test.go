package balancer

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	cloudprovider "k8s.io/cloud-provider"

	"github.com/minikcm/minikcm/cloud/internal/fakecloud"
	"github.com/minikcm/minikcm/cloud/internal/provider"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

type (
	world = looptest.World
	cloud = fakecloud.Cloud
	step  = fakecloud.Step
	calls = []looptest.Call
)

const (
	web       = `{kind: Service, metadata: {name: web}, spec: {type: LoadBalancer, ports: [{port: 80}]}}`
	finalized = `{metadata: {finalizers: [` + finalizer + `]}}`
	addressed = `{status: {loadBalancer: {ingress: [{ip: ` + fakecloud.Address + `, ipMode: VIP}]}}}`
	nodeA     = `{kind: Node, metadata: {name: a}}`
	nodeB     = `{kind: Node, metadata: {name: b}}`
)

var (
	errCloud = errors.New("the cloud is down")
	served   = looptest.With(web, finalized, addressed)

	patch       = looptest.PatchStatus("service/web")
	ensuring    = looptest.Event("service/web", "EnsuringLoadBalancer")
	ensured     = looptest.Event("service/web", "EnsuredLoadBalancer")
	updated     = looptest.Event("service/web", "UpdatedLoadBalancer")
	deleting    = looptest.Event("service/web", "DeletingLoadBalancer")
	deleted     = looptest.Event("service/web", "DeletedLoadBalancer")
	deleteFails = looptest.Warning("service/web", "DeleteLoadBalancerFailed")
	syncFails   = looptest.Warning("service/web", "SyncLoadBalancerFailed")

	// start is the first step for a Service that an earlier leader has served.
	start = step{Calls: []string{"Ensure web"}, Want: calls{ensuring, ensured}}
)

func setup(p *provider.Provider, l *loop.Loop) { Config{Provider: p}.Setup(l) }

func edit(reference, patch string) func(*world, *cloud) {
	return func(w *world, _ *cloud) { w.Edit(reference, patch) }
}

func deleteWeb(w *world, _ *cloud) { w.Delete("service/web") }

func inject(call string, fault fakecloud.Fault) func(*world, *cloud) {
	return func(_ *world, c *cloud) { c.Inject(call, fault) }
}

func backends(want ...string) func(*world, *cloud) {
	return func(w *world, c *cloud) {
		c.With(func(s *fakecloud.State) {
			if got := s.Balancers["service-web"]; !slices.Equal(got, want) {
				w.T.Errorf("the backends are %v, want %v", got, want)
			}
		})
	}
}

func allGone(w *world, c *cloud) {
	w.ExpectCount("service/web", 0)
	c.With(func(s *fakecloud.State) {
		if len(s.Balancers) > 0 {
			w.T.Errorf("the cloud still has %v", s.Balancers)
		}
	})
}

func TestEnsuring(t *testing.T) {
	fakecloud.Run(t, setup, []fakecloud.Row{{
		Name:  "a new Service gets the finalizer, a balancer and an address, and then no further call",
		Given: []string{web, nodeA},
		Steps: []step{{
			Calls: []string{"Ensure web"}, Want: calls{patch.Times(2), ensuring, ensured},
			Check: func(w *world, _ *cloud) {
				w.ExpectObject("service/web", finalized)
				w.ExpectObject("service/web", `{status: {loadBalancer: {ingress: [{ip: `+fakecloud.Address+`}]}}}`)
			},
		}, {For: time.Hour}},
	}, {
		Name:  "no balancer is made before the finalizer is stored",
		Given: []string{web, nodeA},
		Steps: []step{{Do: func(w *world, _ *cloud) { w.Refuse(patch) }, For: 100 * time.Millisecond, Want: calls{patch.Failing()}}},
	}, {
		Name: "other types and classes are left alone, even with the finalizer",
		Given: []string{
			`{kind: Service, metadata: {name: plain}}`, nodeA, looptest.With(served, `{spec: {loadBalancerClass: example.com/other}}`),
		},
		Steps: []step{{}, {Do: deleteWeb}},
	}, {
		Name:  "only an edit that shapes the balancer costs a call",
		Given: []string{served, nodeA},
		Steps: []step{
			start,
			{Do: edit("service/web", `{metadata: {labels: {a: b}}, spec: {selector: {a: b}}}`)},
			{Do: edit("service/web", `{spec: {loadBalancerSourceRanges: [10.0.0.0/8]}}`), For: time.Minute, Calls: start.Calls, Want: start.Want},
			{Do: edit("service/web", `{metadata: {annotations: {a: b}}}`), For: time.Minute, Calls: start.Calls, Want: start.Want},
		},
	}, {
		Name:  "without backends there is a warning",
		Given: []string{served},
		Steps: []step{{Calls: start.Calls, Want: calls{ensuring, ensured, looptest.Warning("service/web", "UnAvailableLoadBalancer")}}},
	}, {
		Name:  "a status that cannot be written costs no second call",
		Given: []string{looptest.With(web, finalized), nodeA},
		Steps: []step{{
			Do:    func(w *world, _ *cloud) { w.Refuse(patch.Times(1)) },
			Calls: start.Calls, Want: calls{ensuring, ensured, patch.Failing(), syncFails, patch},
		}},
	}, {
		Name:  "an address that is gone is written again without a call, and another writer's is left alone",
		Given: []string{served, nodeA},
		Steps: []step{
			start,
			{Do: edit("service/web", `{status: {loadBalancer: {ingress: null}}}`), Want: calls{patch}},
			{Do: edit("service/web", `{status: {loadBalancer: {ingress: [{hostname: other.example}]}}}`)},
		},
	}, {
		Name:  "a balancer that is implemented elsewhere keeps the finalizer and the status",
		Given: []string{served, nodeA},
		Steps: []step{{Do: inject("Ensure", fakecloud.Fail(cloudprovider.ImplementedElsewhere)), Calls: start.Calls, Want: start.Want}},
	}, {
		Name:  "a nil status fails the pass",
		Given: []string{looptest.With(web, finalized, `{metadata: {annotations: {no-status: ""}}}`), nodeA},
		Steps: []step{{Calls: start.Calls, Want: calls{ensuring, syncFails.With(`{message: "*no status"}`)}}},
	}, {
		Name:  "a plan shows a new balancer, and makes no call",
		Given: []string{served, nodeA},
		Steps: []step{start, {Do: func(w *world, _ *cloud) {
			w.Stop()
			w.ExpectPlan()
			w.Edit("service/web", `{status: {loadBalancer: {ingress: null}}}`)
			w.ExpectPlan(looptest.Create("loadbalancer/web"))
			w.ExpectFindings("service/web", "it waits for the cloud to make its load balancer")
			w.Delete("service/web")
			w.ExpectPlan(looptest.Delete("loadbalancer/web"), patch)
		}}},
	}})
}

func TestBackends(t *testing.T) {
	update := func(do func(*world, *cloud), want ...string) step {
		return step{Do: do, For: time.Minute, Calls: []string{"Update web"}, Want: calls{updated}, Check: backends(want...)}
	}
	exclude := func(value string) func(*world, *cloud) {
		return edit("node/b", `{metadata: {labels: {node.kubernetes.io/exclude-from-external-load-balancers: "`+value+`"}}}`)
	}
	fakecloud.Run(t, setup, []fakecloud.Row{{
		Name:  "nodes that come or go together cost one call",
		Given: []string{served, nodeA},
		Steps: []step{
			start,
			update(func(w *world, _ *cloud) { w.Add(nodeB, `{kind: Node, metadata: {name: c}}`) }, "a", "b", "c"),
			update(func(w *world, _ *cloud) { w.Delete("node/a") }, "b", "c"),
			update(edit("node/b", `{spec: {providerID: "fake://b"}}`), "b", "c"),
			{Do: edit("node/b", `{status: {conditions: [{type: Ready, status: "False"}]}}`)},
		},
	}, {
		Name:  "a stream of new nodes is taken in batches",
		Given: []string{served, nodeA},
		Steps: []step{
			start,
			{Do: func(w *world, _ *cloud) { w.Add(nodeB) }, Calls: []string{"Update web"}, Want: calls{updated}},
			{Do: func(w *world, _ *cloud) { w.Add(`{kind: Node, metadata: {name: c}}`) }},
			update(func(w *world, _ *cloud) { w.Add(`{kind: Node, metadata: {name: d}}`) }, "a", "b", "c", "d"),
		},
	}, {
		Name:  "the label excludes a node with any value but false",
		Given: []string{served, nodeA, nodeB},
		Steps: []step{start, update(exclude(""), "a"), {Do: exclude("true")}, update(exclude("false"), "a", "b")},
	}, {
		Name:  "the autoscaler's taint costs no call by itself, and a node that loses it comes back",
		Given: []string{served, nodeA, nodeB},
		Steps: []step{
			start,
			{Do: edit("node/b", `{spec: {taints: [{key: `+autoscalerTaint+`, effect: NoSchedule}]}}`)},
			update(func(w *world, _ *cloud) { w.Add(`{kind: Node, metadata: {name: c}}`) }, "a", "c"),
			update(edit("node/b", `{spec: {taints: null}}`), "a", "b", "c"),
		},
	}, {
		Name:  "the backends follow the nodes although a bad edit makes each ensure fail",
		Given: []string{served, nodeA},
		Steps: []step{start, {
			Do: func(w *world, c *cloud) {
				c.Inject("Ensure", fakecloud.Fail(errCloud))
				w.Edit("service/web", `{metadata: {annotations: {certificate: typo}}}`)
			},
			Calls: start.Calls, Want: calls{ensuring.Between(0, 1), syncFails},
		}, {
			Do:    func(w *world, _ *cloud) { w.Add(nodeB) },
			Calls: []string{"Update web"}, Want: calls{ensuring.Between(0, 2), updated}, Check: backends("a", "b"),
		}},
	}, {
		Name:  "a failed update is retried as an ensure, with the nodes of that time",
		Given: []string{served, nodeA},
		Steps: []step{start, {
			Do: func(w *world, c *cloud) {
				c.Inject("Update", fakecloud.Fail(errCloud))
				w.Add(nodeB)
			},
			Calls: []string{"Update web"}, Want: calls{looptest.Warning("service/web", "UpdateLoadBalancerFailed")},
		}, {
			Do: func(w *world, _ *cloud) { w.Delete("node/a") }, For: time.Minute,
			Calls: start.Calls, Want: start.Want, Check: backends("b"),
		}},
	}})
}

func TestDeleting(t *testing.T) {
	deletion := step{Do: deleteWeb, Calls: []string{"Delete web"}, Want: calls{deleting, deleted, patch}, Check: allGone}
	fakecloud.Run(t, setup, []fakecloud.Row{{
		Name:  "the balancer goes before its Service, and is in the record",
		Given: []string{served, nodeA},
		Steps: []step{start, deletion, {Check: func(w *world, _ *cloud) {
			const line = `action="delete" object="loadbalancer/default/web" uid="" loop="loop-0" reason="ServiceDeleted"`
			if !strings.Contains(w.Log(), line) {
				w.T.Errorf("the log lacks %s", line)
			}
		}}},
	}, {
		Name:  "a change of type deletes the balancer, and clears the finalizer and the status",
		Given: []string{served, nodeA},
		Steps: []step{start, {
			Do: edit("service/web", `{spec: {type: ClusterIP}}`), Calls: deletion.Calls,
			Want: calls{deleting, deleted, patch.With(`{metadata: {finalizers: null}, status: {loadBalancer: {ingress: null}}}`)},
		}},
	}, {
		Name:  "a change of type that has been undone deletes nothing, although the cache still shows it",
		Given: []string{looptest.With(served, `{spec: {type: ClusterIP}}`), nodeA},
		Steps: []step{
			{Do: func(w *world, _ *cloud) { w.Delay(looptest.Get("service/web"), 3*time.Second) }},
			{Do: func(w *world, _ *cloud) {
				w.HoldWatch("service")
				w.Edit("service/web", `{spec: {type: LoadBalancer}}`)
			}, For: time.Minute},
		},
	}, {
		Name:  "a Service that vanishes is cleaned up from memory",
		Given: []string{served, nodeA},
		Steps: []step{start, {
			Do: func(w *world, _ *cloud) { w.Remove("service/web") }, Calls: deletion.Calls, Want: calls{deleting, deleted}, Check: allGone,
		}},
	}, {
		Name:  "a Service that is being deleted does not get the finalizer",
		Given: []string{looptest.With(web, `{metadata: {finalizers: [example.com/other], deletionTimestamp: "`+looptest.At(0)+`"}}`), nodeA},
		Steps: []step{{For: time.Minute}},
	}, {
		Name:  "a deletion ends the back-off of an ensure, and removes what that may have half made",
		Given: []string{looptest.With(web, finalized), nodeA},
		Steps: []step{{Do: inject("Ensure", fakecloud.Fail(errCloud)), Calls: start.Calls, Want: calls{ensuring, syncFails}}, deletion},
	}, {
		Name:  "a delete that fails keeps the finalizer",
		Given: []string{served, nodeA},
		Steps: []step{
			start,
			{Do: inject("Delete", fakecloud.Fail(errCloud))},
			{Do: deleteWeb, Calls: deletion.Calls, Want: calls{deleting, deleteFails, syncFails}},
			{Do: inject("Delete", nil), For: time.Minute, Calls: deletion.Calls, Want: deletion.Want, Check: allGone},
		},
	}, {
		Name:  "a delete waits for a slow update, which would bring the balancer back",
		Given: []string{served, nodeA},
		Steps: []step{start, {
			Do: func(w *world, c *cloud) {
				c.Inject("Update", fakecloud.Delay(time.Minute))
				w.Add(nodeB)
			},
			Calls: []string{"Update web"},
		}, {
			Do: deleteWeb, For: 50 * time.Second,
		}, {
			For: time.Minute, Calls: deletion.Calls, Want: calls{updated, deleting, deleted, patch}, Check: allGone,
		}},
	}, {
		Name:  "a finalizer that cannot be removed costs no second delete",
		Given: []string{served, nodeA},
		Steps: []step{start, {
			Do: func(w *world, _ *cloud) {
				w.Refuse(patch.Times(2))
				w.Delete("service/web")
			},
			For: time.Minute, Calls: deletion.Calls, Want: calls{deleting, deleted, patch.Failing().Times(2), patch}, Check: allGone,
		}},
	}, {
		Name:  "a delete also waits for a call that has been given up",
		Given: []string{looptest.With(web, finalized), nodeA},
		Steps: []step{{
			Do: inject("Ensure", fakecloud.Delay(2*fakecloud.CallTimeout)), For: fakecloud.CallTimeout + 3*time.Second,
			Calls: start.Calls, Want: calls{ensuring, syncFails.With(`{message: "*has not answered within 10m0s"}`)},
		}, {
			Do: deleteWeb, For: fakecloud.CallTimeout - time.Minute,
			Want: calls{deleting, deleteFails, syncFails},
		}, {
			For: fakecloud.CallTimeout, Calls: deletion.Calls, Check: allGone,
			Want: calls{deleting, deleted, patch, deleteFails.Between(0, 2), syncFails.Between(0, 2)},
		}},
	}})
}
