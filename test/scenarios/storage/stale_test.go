package storage

import (
	"testing"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// Each part hides from the manager's caches the one fact that forbids a release.
func TestNothingIsReleasedOnAStaleCache(t *testing.T) {
	lab.BeyondUpstream(t)
	s := scene.PrivateWithNode(t)
	proxy := s.NewProxy()
	s.Manage(t, proxy.Flag())

	s.Subtest("a mount", func(s scene.Scene) {
		s.AddStorageNode("a")
		s.AddBoundPVC("data", scene.Disk{})
		s.AddPod("user", scene.PodBody{Node: "$NS-a", Spec: scene.Mounts("data")})
		s.Await(s.Attachment("data", "a"), "{.spec.nodeName}", "$NS-a")
		s.Patch(s.Attachment("data", "a"), "status: {attached: true}", "status")
		s.Await("node/$NS-a", scene.AttachedVolumes, scene.UniqueName("data"))
		s.AwaitNoWrites("nodes")
		resume := scene.Stall(s.T, proxy, "nodes")
		s.Patch("node/$NS-a", `status: {volumesInUse: ["`+scene.UniqueName("data")+`"]}`, "status")
		s.Delete("pod/user")
		s.AwaitGone("pod/user")
		s.Keep(s.Attachment("data", "a"), "{.status.attached}", "true")
		resume()
		s.Unmount("a")
		s.AwaitGone(s.Attachment("data", "a"))
	})

	s.Subtest("a pod", func(s scene.Scene) {
		s.AddStorageNode("a")
		s.AddBoundPVC("data", scene.Disk{})
		s.AddPod("first", scene.PodBody{Node: "$NS-a", Spec: scene.Mounts("data")})
		s.Attach("data", "a")
		s.AddPVC("held", scene.Disk{})
		s.AddPod("marker", scene.PodBody{Spec: scene.Mounts("held")})
		s.Delete("pod/first")
		s.AwaitGone("pod/first")
		hasDevices := lab.Minor() >= 34
		if hasDevices {
			s.Create("claim/gpu", "metadata: {finalizers: [resource.kubernetes.io/delete-protection]}, spec: {"+scene.OneDevice+"}")
		}
		s.Delete("pod/marker")
		s.Delete("pvc/held")
		s.AwaitGone("pvc/held") // so the manager has seen both pods go

		scene.Stall(s.T, proxy, "pods")
		s.AddPod("second", scene.PodBody{Node: "$NS-a", Spec: "tolerations: [{operator: Exists}], " + scene.Mounts("data")})
		kept := lab.All(s.Shows(s.Attachment("data", "a"), "{.status.attached}", "true"),
			s.Shows("pvc/data", scene.Finalizers, "kubernetes.io/pvc-protection"))
		if hasDevices {
			s.Patch("claim/gpu", `status: {allocation: {devices: {results: [{request: gpu, driver: lab.example, pool: p, device: d0}]}},
				reservedFor: [{resource: pods, name: second, uid: `+s.Read("pod/second", scene.UID)+"}]}", "status")
			kept = lab.All(kept, s.Shows("claim/gpu", "{.status.reservedFor[*].name}", "second"))
		}
		s.Patch("node/$NS-a", "spec: {taints: [{key: node.kubernetes.io/out-of-service, effect: NoExecute}]}")
		s.Delete("pvc/data")
		lab.Stays(s.T, lab.Quiet, "the pod keeps its attachment, claim and device", kept)
	})

	s.Subtest("a claim", func(s scene.Scene) {
		lab.Since(s.T, 34)
		s.Create("vac/$NS", "driverName: $NS.example, parameters: {iops: high}")
		s.Await("vac/$NS", scene.Finalizers, "kubernetes.io/vac-protection")
		resume := scene.Stall(s.T, proxy, "persistentvolumeclaims")
		s.AddPVC("data", scene.Disk{Spec: "volumeAttributesClassName: $NS"})
		s.Delete("vac/$NS")
		s.Keep("vac/$NS", scene.Finalizers, "kubernetes.io/vac-protection")
		resume()
		s.Delete("pvc/data")
		s.AwaitGone("vac/$NS")
	})
}
