package lifecycle

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	cloudapi "k8s.io/cloud-provider/api"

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

func setup(p *provider.Provider, l *loop.Loop) {
	Config{Provider: p, MonitorPeriod: 5 * time.Second}.Setup(l)
}

func readiness(status string) string {
	return `{status: {conditions: [{type: Ready, status: "` + status + `"}]}}`
}

func node(name, status string) string {
	return looptest.With(fmt.Sprintf(`{kind: Node, metadata: {name: %s}, spec: {providerID: "fake://%[1]s"}}`, name), readiness(status))
}

func edit(reference, patch string) func(*world, *cloud) {
	return func(w *world, _ *cloud) { w.Edit(reference, patch) }
}

func instance(i fakecloud.Instance) func(*world, *cloud) {
	return func(_ *world, c *cloud) { c.With(func(s *fakecloud.State) { s.Instances["a"] = i }) }
}

func addHealthy(_ *world, c *cloud) {
	c.With(func(s *fakecloud.State) { s.Instances["healthy"] = fakecloud.Instance{} })
}

func kept(name, why string) looptest.Call {
	return looptest.Warning("node/"+name, "NodeKept").With(`{message: "*%s*"}`, why)
}

func TestLifecycle(t *testing.T) {
	const lease = `{kind: Lease, metadata: {name: a, namespace: kube-node-lease}, spec: {renewTime: "2000-01-01T00:00:00.000000Z"}}`
	healthy, silent := node("healthy", "True"), node("a", "Unknown")
	exists, both := []string{"Exists a"}, []string{"Exists a", "ShutDown a"}
	notFound, deletion := looptest.Warning("node/a", "InstanceNotFound"), looptest.Delete("node/a")
	announced := looptest.Event("node/a", "DeletingNode")
	firstLook := step{Do: addHealthy, For: 29 * time.Second, Calls: exists, Want: calls{notFound}}
	sampled := []string{"Exists a", "Exists healthy"}
	deleted := step{Calls: sampled, Want: calls{announced, deletion}}
	hideLeases := step{For: firstLook.For, Calls: exists, Want: firstLook.Want, Do: func(w *world, c *cloud) {
		addHealthy(w, c)
		forbidden := apierrors.NewForbidden(schema.GroupResource{Resource: "leases"}, "a", errors.New(`User "x" cannot get it`))
		w.Fail(looptest.Get("lease/a -n kube-node-lease"), forbidden)
		w.Fail(looptest.List("lease -n kube-node-lease"), forbidden)
	}}

	fakecloud.Run(t, setup, []fakecloud.Row{{
		Name:  "a ready node is never asked about",
		Given: []string{healthy},
		Steps: []step{{For: time.Hour}},
	}, {
		Name:  "a silent node is deleted at the second answer",
		Given: []string{healthy, silent, lease},
		Steps: []step{firstLook, deleted, {For: time.Minute}},
	}, {
		Name:  "a node stays while the cloud does not find the ready ones either",
		Given: []string{healthy, silent},
		Steps: []step{
			{For: firstLook.For, Calls: exists, Want: firstLook.Want},
			{Calls: sampled, Want: calls{kept("a", "credentials may be wrong")}},
			{Do: addHealthy, For: secondLook, Calls: sampled, Want: deleted.Want},
		},
	}, {
		Name:  "one wrong answer deletes nothing",
		Given: []string{healthy, silent},
		Steps: []step{firstLook, {Do: instance(fakecloud.Instance{}), Calls: both}},
	}, {
		Name:  "a new leader starts the count afresh",
		Given: []string{healthy, silent},
		Steps: []step{firstLook, {Do: func(w *world, _ *cloud) { w.Restart() }, For: firstLook.For, Calls: exists, Want: firstLook.Want}, deleted},
	}, {
		Name:  "a node that renews its Lease stays, until it stops",
		Given: []string{healthy, silent, lease},
		Steps: []step{firstLook, {
			Do:  edit("lease/a -n kube-node-lease", `{spec: {renewTime: "1999-01-01T00:00:00.000000Z"}}`),
			For: secondLook, Calls: exists, Want: calls{kept("a", "still sends heartbeats")},
		}, deleted},
	}, {
		Name:  "a node that reports its status stays",
		Given: []string{healthy, node("a", "False")},
		Steps: []step{firstLook, {
			Do:    edit("node/a", `{status: {conditions: [{type: Ready, lastHeartbeatTime: "`+looptest.At(time.Second)+`"}]}}`),
			Calls: exists, Want: calls{kept("a", "still sends heartbeats")},
		}},
	}, {
		Name:  "a node that is back stays, although the cache does not show it",
		Given: []string{healthy, silent},
		Steps: []step{firstLook, {
			Do: func(w *world, _ *cloud) {
				w.HoldWatch("node")
				w.Edit("node/a", readiness("True"))
			},
			Calls: sampled, Want: calls{announced, deletion.Failing()},
		}, {Do: func(w *world, _ *cloud) { w.ReleaseWatch("node") }, For: time.Minute}},
	}, {
		Name:  "a node stays until it is marked unreachable, and its Lease need not be readable",
		Given: []string{healthy, node("a", "False")},
		Steps: []step{
			hideLeases,
			{Calls: exists, Want: calls{kept("a", "not been marked unreachable")}},
			{Do: edit("node/a", readiness("Unknown")), For: secondLook, Calls: sampled, Want: deleted.Want},
		},
	}, {
		Name:  "a node from outside the cloud stays",
		Given: []string{healthy, looptest.With(silent, `{spec: {providerID: null}}`)},
		Steps: []step{firstLook, {Calls: exists, Want: calls{kept("a", "no provider ID")}}},
	}, {
		Name: "a node whose instance went before it was initialized is deleted",
		Given: []string{
			healthy, looptest.With(silent, `{spec: {providerID: null, taints: [{key: `+cloudapi.TaintExternalCloudProvider+`}]}}`),
		},
		Steps: []step{firstLook, deleted},
	}, {
		Name:  "nothing is deleted while most nodes seem gone, and one that the cloud has not answered for counts",
		Given: []string{healthy, silent, node("b", "Unknown")},
		Steps: []step{{
			Do: func(w *world, c *cloud) {
				addHealthy(w, c)
				c.Inject("Exists b", fakecloud.Hang)
			},
			For:   firstLook.For,
			Calls: []string{"Exists a", "Exists b"}, Want: firstLook.Want,
		}, {
			For: 5 * time.Second, Calls: exists, Want: calls{kept("a", "most nodes seem gone (2 of 3)")},
		}, {
			Do: func(w *world, _ *cloud) { w.Delete("node/b") }, For: secondLook, Calls: sampled, Want: deleted.Want,
		}},
	}, {
		Name:  "an instance whose state stays the same is asked about less often",
		Given: []string{silent},
		Steps: []step{
			{Do: instance(fakecloud.Instance{}), For: 16 * time.Second, Calls: slices.Repeat(both, 3)},
			{For: time.Minute, Calls: slices.Repeat(both, 3)},
		},
	}, {
		Name:  "an error changes nothing, and backs off",
		Given: []string{healthy, silent},
		Steps: []step{{
			Do:  func(_ *world, c *cloud) { c.Inject("Exists", fakecloud.Fail(errors.New("throttled"))) },
			For: 40 * time.Second, Calls: slices.Repeat(exists, 4),
		}},
	}, {
		Name:  "a refused delete draws a warning",
		Given: []string{healthy, silent},
		Steps: []step{firstLook, {
			Do:    func(w *world, _ *cloud) { w.Refuse(deletion) },
			Calls: sampled, Want: calls{announced, deletion.Failing(), looptest.Warning("node/a", "DeletingNodeFailed")},
		}},
	}, {
		Name:  "a node is tainted from when its instance is shut down until it is ready",
		Given: []string{looptest.With(silent, `{spec: {taints: [{key: other, effect: NoSchedule}]}}`)},
		Steps: []step{{Do: instance(fakecloud.Instance{}), Calls: both}, {
			Do: instance(fakecloud.Instance{ShutDown: true}), For: 5 * time.Second, Calls: both,
			Want: calls{looptest.Patch("node/a").With(`{spec: {taints: [{key: other}, {key: %s, effect: NoSchedule}]}}`, cloudapi.TaintNodeShutdown)},
		}, {
			Do: edit("node/a", readiness("True")), For: time.Minute, Want: calls{looptest.Patch("node/a").With(`{spec: {taints: [{key: other}]}}`)},
		}},
	}, {
		Name:  "explain says what will become of the node",
		Given: []string{healthy, silent},
		Steps: []step{firstLook, {Calls: []string{"Exists a", "Exists healthy", "Exists a"}, Do: func(w *world, _ *cloud) {
			w.Stop()
			w.ExpectFindings("node/a", "*will be deleted unless it sends heartbeats")
			w.Delete("node/healthy")
			w.ExpectFindings("node/a", "*it is kept, since most nodes seem gone*")
		}}},
	}})
}

func TestDeletionsAreRationed(t *testing.T) {
	const gone = 20
	looptest.Test(t, func(w *world) {
		fake := fakecloud.New()
		for i := range gone {
			fake.With(func(s *fakecloud.State) { s.Instances[fmt.Sprint("healthy-", i)] = fakecloud.Instance{} })
			w.Add(node(fmt.Sprint("gone-", i), "Unknown"), node(fmt.Sprint("healthy-", i), "True"))
		}
		w.Start(fake.Spec(setup))
		w.Advance(secondLook + time.Second)
		for left := gone - deletionBurst; left >= 0; left-- {
			w.ExpectCount("node/gone-*", left)
			w.Advance(deletionInterval)
		}
		if n := len(fake.TakeCalls()); n != 2*gone+2 {
			t.Errorf("the cloud has had %d calls, want two for each node and two samples", n)
		}
	})
}
