package cluster

import (
	"testing"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// Each part hides from the manager's caches the one fact that forbids a release.
func TestStorageNothingIsReleasedOnAStaleCacheBeyondUpstream(t *testing.T) {
	s := private(t)
	proxy := s.NewProxy()
	s.Manage(t, proxy.Flag())

	s.run("a mount", func(s stage) {
		s.storageNode("a")
		s.bound("data", disk{})
		s.pod("user", pod{node: "$NS-a", spec: mounts("data")})
		s.await(s.attachment("data", "a"), "{.spec.nodeName}", "$NS-a")
		s.patch(s.attachment("data", "a"), "status: {attached: true}", "status")
		s.await("node/$NS-a", attachedVolumes, uniqueName("data"))
		s.awaitNoWrites("nodes")
		resume := scene.Stall(s.t, proxy, "nodes")
		s.patch("node/$NS-a", `status: {volumesInUse: ["`+uniqueName("data")+`"]}`, "status")
		s.remove("pod/user")
		s.awaitGone("pod/user")
		s.keep(s.attachment("data", "a"), "{.status.attached}", "true")
		resume()
		s.unmount("a")
		s.awaitGone(s.attachment("data", "a"))
	})

	s.run("a pod", func(s stage) {
		s.storageNode("a")
		s.bound("data", disk{})
		s.pod("first", pod{node: "$NS-a", spec: mounts("data")})
		s.attach("data", "a")
		s.claim("held", disk{})
		s.pod("marker", pod{spec: mounts("held")})
		s.remove("pod/first")
		s.awaitGone("pod/first")
		hasDevices := lab.Minor() >= 34
		if hasDevices {
			s.create("claim/gpu", "metadata: {finalizers: [resource.kubernetes.io/delete-protection]}, spec: {"+oneDevice+"}")
		}
		s.remove("pod/marker")
		s.remove("pvc/held")
		s.awaitGone("pvc/held") // so the manager has seen both pods go

		scene.Stall(s.t, proxy, "pods")
		s.pod("second", pod{node: "$NS-a", spec: "tolerations: [{operator: Exists}], " + mounts("data")})
		kept := lab.All(s.is(s.attachment("data", "a"), "{.status.attached}", "true"), s.is("pvc/data", finalizers, "kubernetes.io/pvc-protection"))
		if hasDevices {
			s.patch("claim/gpu", `status: {allocation: {devices: {results: [{request: gpu, driver: lab.example, pool: p, device: d0}]}},
				reservedFor: [{resource: pods, name: second, uid: `+s.read("pod/second", uid)+"}]}", "status")
			kept = lab.All(kept, s.is("claim/gpu", "{.status.reservedFor[*].name}", "second"))
		}
		s.patch("node/$NS-a", "spec: {taints: [{key: node.kubernetes.io/out-of-service, effect: NoExecute}]}")
		s.remove("pvc/data")
		lab.Stays(s.t, lab.Quiet, "the pod keeps its attachment, claim and device", kept)
	})

	s.run("a claim Since134", func(s stage) {
		s.create("vac/$NS", "driverName: $NS.example, parameters: {iops: high}")
		s.await("vac/$NS", finalizers, "kubernetes.io/vac-protection")
		resume := scene.Stall(s.t, proxy, "persistentvolumeclaims")
		s.claim("data", disk{spec: "volumeAttributesClassName: $NS"})
		s.remove("vac/$NS")
		s.keep("vac/$NS", finalizers, "kubernetes.io/vac-protection")
		resume()
		s.remove("pvc/data")
		s.awaitGone("vac/$NS")
	})
}
