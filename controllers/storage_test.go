package controllers_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/minikcm/minikcm/controllers/attachdetach"
	"github.com/minikcm/minikcm/controllers/binder"
	"github.com/minikcm/minikcm/controllers/ephemeral"
	"github.com/minikcm/minikcm/controllers/protection"
	"github.com/minikcm/minikcm/controllers/resourceclaim"
)

var binding = binder.Config{SyncPeriod: 15 * time.Second}

const (
	freeVolume = "spec: {capacity: {storage: %dGi}}, status: {phase: Available}"
	smallClaim = "spec: {resources: {requests: {storage: 1Gi}}}, status: {phase: Pending}"
	managed    = `metadata: {annotations: {volumes.kubernetes.io/controller-managed-attach-detach: "true"}}`
)

func (w *world) bound(namespace, name string) bool {
	return w.shows("persistentvolumeclaims", namespace, name, `"phase":"Bound"`)
}

// many returns the items of a YAML list, in each of which # stands for its number.
func many(n int, item string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "#", fmt.Sprint(i))
	}
	return strings.Join(items, ", ")
}

func TestClaimsWhoseBindingIsRefusedBackOffAndAreTold(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("persistentvolumes", "", "disk", freeVolume, 1)
		w.put("persistentvolumeclaims", "ns", "a", smallClaim)
		w.put("persistentvolumeclaims", "ns", "b", smallClaim)
		w.intercept(refuse(func(r request) bool { return r.writes() && r.resource == "persistentvolumes" }))
		w.run(binding.Setup)
		sent := w.during(time.Minute)
		w.expect(sent["put persistentvolumes"] > 4 && sent["put persistentvolumes"] < 20, "the retries cost %v", sent)
		w.expect(fmt.Sprint(w.warned()) == "[a: FailedBinding b: FailedBinding]", "the warnings are %q", w.warned())
		w.intercept(nil)
		w.pass(time.Minute)
		w.expect(w.bound("ns", "a") != w.bound("ns", "b"), "not exactly one claim is bound")
		w.expectNoAlarm()
	})
}

func TestARefusedBindingKeepsNoOtherClaimWaiting(t *testing.T) {
	for name, c := range map[string]struct {
		volumes int
		refused string
	}{"for its tenant": {1, "namespace:slow"}, "for its volume": {2, "name:disk-1"}} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				for size := 1; size <= c.volumes; size++ {
					w.put("persistentvolumes", "", fmt.Sprint("disk-", size), freeVolume, size)
				}
				w.put("persistentvolumeclaims", "slow", "data", smallClaim)
				w.intercept(refuse(func(r request) bool { return r.writes() && strings.Contains(fmt.Sprint(r.body), c.refused) }))
				w.run(binding.Setup)
				w.pass(10 * time.Second)
				w.put("persistentvolumeclaims", "bystander", "data", smallClaim)
				w.pass(time.Second)
				w.expect(w.bound("bystander", "data"), "the bystander waits")
			})
		})
	}
}

func TestNamesThatNothingCanHaveFireNoAlarm(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("persistentvolumeclaims", "ns", "data", "metadata: {annotations: {pv.kubernetes.io/bind-completed: done}}, spec: {volumeName: a/b}")
		w.put("resourceclaims", "ns", "gpu", "status: {reservedFor: [{resource: pods, name: a/b, uid: u}]}")
		w.run(binding.Setup, resourceclaim.Setup)
		w.pass(time.Second)
		w.expect(w.shows("persistentvolumeclaims", "ns", "data", "Lost"), "the claim is not lost")
		w.expect(!w.shows("resourceclaims", "ns", "gpu", "reservedFor"), "the reservation stays")
		w.expectNoAlarm()
	})
}

func TestATenantsHangingAttachmentsDelayNoOthers(t *testing.T) {
	inWorld(t, func(w *world) {
		const onNode = "spec: {nodeName: node, volumes: [%s]}"
		w.put("nodes", "", "node", managed)
		w.put("pods", "slow", "web", onNode, many(200, "{name: v#, gcePersistentDisk: {pdName: slow-#}}"))
		w.intercept(hang(func(r request) bool { return r.writes() && strings.Contains(fmt.Sprint(r.body), "slow-") }))
		w.run(attachdetach.Config{}.Setup)
		w.pass(3 * time.Second)
		w.put("pods", "bystander", "web", onNode, "{name: v, gcePersistentDisk: {pdName: quick}}")
		w.pass(100 * time.Millisecond)
		w.expect(w.count("volumeattachments") == 1, "there are %d attachments", w.count("volumeattachments"))
	})
}

func TestAPodWithManyRefusedClaimsCostsFewRequestsAndOneWarning(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("resourceclaimtemplates", "slow", "gpu", "")
		w.put("pods", "slow", "huge", "spec: {volumes: [%s], resourceClaims: [%s]}",
			many(500, "{name: v#, ephemeral: {volumeClaimTemplate: {}}}"), many(500, "{name: r#, resourceClaimTemplateName: gpu}"))
		w.intercept(refuse(inSlow))
		w.run(ephemeral.Setup, resourceclaim.Setup)
		sent := w.during(time.Minute)
		w.expect(sent["post persistentvolumeclaims"] < 20 && sent["post resourceclaims"] < 20, "the retries cost %v", sent)
		w.expect(fmt.Sprint(w.warned()) == "[huge: FailedBinding huge: FailedResourceClaimCreation]", "the warnings are %q", w.warned())
		w.intercept(nil)
		w.pass(time.Minute)
		w.expect(w.count("persistentvolumeclaims") == 500 && w.count("resourceclaims") == 500, "claims are missing")
		w.expectNoAlarm()
	})
}

// Allocations stand for time, which a busy machine would blur.
func TestAPodsVolumesCostInProportionToTheirNumber(t *testing.T) {
	cost := func(n int) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		inWorld(t, func(w *world) {
			w.put("nodes", "", "node", managed)
			w.put("pods", "ns", "huge", "spec: {nodeName: node, volumes: [%s, %s]}",
				many(n, "{name: i#, gcePersistentDisk: {pdName: d#}}"), many(n, "{name: e#, ephemeral: {volumeClaimTemplate: {}}}"))
			w.run(attachdetach.Config{}.Setup, ephemeral.Setup, protection.SetupClaims)
			w.pass(time.Second)
			w.expect(w.count("volumeattachments") == n, "%d of %d disks are attached", w.count("volumeattachments"), n)
		})
		runtime.ReadMemStats(&after)
		return after.Mallocs - before.Mallocs
	}
	if small, large := cost(100), cost(400); large > 7*small {
		t.Errorf("four times the volumes took %d allocations in place of %d", large, small)
	}
}
