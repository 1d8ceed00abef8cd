package cluster

import (
	"fmt"
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/lab"
)

var provisioner = annotation("volume.kubernetes.io/storage-provisioner") + " " + annotation("volume.beta.kubernetes.io/storage-provisioner")

func TestStorageBinderPicksTheSmallestVolumeThatFits(t *testing.T) {
	s := shared(t)
	for name, size := range map[string]string{"a": "20Gi", "b": "1Gi", "c": "5Gi", "d": "6000Mi"} {
		s.available(name, disk{size: size, modes: "ReadWriteOnce, ReadOnlyMany"})
	}
	s.claim("data", disk{size: "2Gi"})
	chosen := annotation("pv.kubernetes.io/bound-by-controller")
	s.await("pvc/data", binding+" {.status.capacity.storage} {.status.accessModes[*]} "+annotation("pv.kubernetes.io/bind-completed")+" "+chosen,
		"Bound $NS-c 5Gi ReadWriteOnce ReadOnlyMany yes yes")
	s.await("pv/$NS-c", holder+" {.spec.claimRef.kind} {.spec.claimRef.namespace} "+chosen, "Bound data "+s.read("pvc/data", uid)+" PersistentVolumeClaim $NS yes")
	s.expect("pv/$NS-d", holder, "Available")
}

func TestStorageBinderPassesOverVolumesThatDoNotMatch(t *testing.T) {
	s := shared(t)
	const fast = "labels: {speed: fast}"
	s.available("class", disk{modes: "ReadWriteMany", meta: fast, class: "$NS-other"})
	s.available("label", disk{modes: "ReadWriteMany"})
	s.available("access", disk{meta: fast})
	s.available("block", disk{modes: "ReadWriteMany", meta: fast, spec: "volumeMode: Block"})
	s.available("right", disk{modes: "ReadWriteMany", meta: fast, size: "9Gi"})
	wanted := disk{modes: "ReadWriteMany", spec: "selector: {matchLabels: {speed: fast}}"}
	s.claim("first", wanted)
	s.await("pvc/first", binding, "Bound $NS-right")
	s.claim("second", wanted)
	s.keep("pvc/second", binding, "Pending")
}

func TestStorageBinderHonoursAChoiceMadeOnEitherSide(t *testing.T) {
	s := shared(t)
	s.available("reserved", disk{size: "9Gi", spec: "claimRef: {namespace: $NS, name: expected}"})
	s.available("named", disk{size: "5Gi"})
	s.available("spare", disk{})
	chosen := " " + annotation("pv.kubernetes.io/bound-by-controller")
	s.claim("intruder", disk{spec: "volumeName: $NS-reserved"})
	s.claim("picky", disk{spec: "volumeName: $NS-named"})
	s.await("pvc/picky", binding+chosen, "Bound $NS-named")
	s.keep("pvc/intruder", phase, "Pending")
	s.claim("expected", disk{})
	s.await("pvc/expected", binding, "Bound $NS-reserved")
	s.await("pv/$NS-reserved", holder+chosen, "Bound expected "+s.read("pvc/expected", uid))
	s.expect("pv/$NS-spare", holder, "Available")
}

func TestStorageBinderBindsALateBindingClaimOnlyWithScheduler(t *testing.T) {
	s := shared(t)
	s.create("sc/$NS", "provisioner: $NS.example, volumeBindingMode: WaitForFirstConsumer")
	time.Sleep(time.Second) // Nothing shows when the manager has seen the class.
	s.available("local", disk{spec: "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-1]}]}]}}"})
	s.claim("static", disk{})
	s.claim("dynamic", disk{size: "5Gi"})
	s.keep("pvc/static", binding, "Pending")
	s.expect("pvc/dynamic", provisioner, "")

	s.pod("a", pod{node: "-", spec: "nodeSelector: {kubernetes.io/hostname: node-1}, " + mounts("static")})
	s.await("pvc/static", binding, "Bound $NS-local")
	s.await("pod/a", "{.spec.nodeName}", "node-1")
	s.pod("b", pod{node: "-", spec: "nodeSelector: {kubernetes.io/hostname: node-2}, " + mounts("dynamic")})
	s.await("pvc/dynamic", provisioner+" "+annotation("volume.kubernetes.io/selected-node"), "$NS.example $NS.example node-2")
}

func TestStorageBinderLeavesCreationAndDeletionToTheProvisioner(t *testing.T) {
	s := shared(t)
	s.create("sc/$NS", "provisioner: $NS.example")
	s.claim("data", disk{})
	s.await("pvc/data", phase+" "+provisioner, "Pending $NS.example $NS.example")
	s.volume("made", s.provisioned("data"))
	s.await("pvc/data", binding, "Bound $NS-made")
	s.remove("pvc/data")
	s.await("pv/$NS-made", phase, "Released")
	s.keep("pv/$NS-made", phase+" {.metadata.deletionTimestamp}", "Released")
}

func TestStorageBinderNeverGivesARetainedVolumeToANewClaimOfTheSameName(t *testing.T) {
	s := shared(t)
	s.bound("data", disk{})
	released := "Released data " + s.read("pvc/data", uid)
	s.remove("pvc/data")
	s.awaitGone("pvc/data")
	s.claim("data", disk{})
	s.await("pv/$NS-data", holder, released)
	s.keep("pvc/data", binding, "Pending")
	s.expect("pv/$NS-data", holder, released)
	s.patch("pv/$NS-data", "spec: {claimRef: null}")
	s.await("pvc/data", binding, "Bound $NS-data")
}

func TestStorageBinderMarksAClaimLostWhenItsVolumeVanishes(t *testing.T) {
	s := shared(t)
	s.bound("data", disk{})
	s.available("spare", disk{})
	s.remove("pv/$NS-data")
	s.patch("pv/$NS-data", "metadata: {finalizers: null}")
	s.await("pvc/data", binding, "Lost $NS-data")
	s.keep("pv/$NS-spare", holder, "Available")
	s.volume("data", disk{})
	s.await("pvc/data", binding, "Bound $NS-data")
}

func TestStorageBinderAppliesADefaultClassThatArrivesLater(t *testing.T) {
	s := shared(t)
	s.claim("unset", disk{class: "-"})
	s.claim("classless", disk{class: `""`})
	s.create("sc/$NS", `metadata: {annotations: {storageclass.kubernetes.io/is-default-class: "true"}}, provisioner: $NS.example`)
	defer s.remove("sc/$NS")
	s.await("pvc/unset", "{.spec.storageClassName} "+provisioner, "$NS $NS.example $NS.example")
	s.keep("pvc/classless", "{.spec.storageClassName} "+provisioner, "")
}

// A new volume is offered to the waiting claims at once, not at the next periodic pass.
func TestStorageBinderBindsAWaitingClaimAsSoonAsAVolumeAppearsBeyondUpstream(t *testing.T) {
	s := shared(t)
	for i := range 3 {
		name := fmt.Sprint("data-", i)
		s.claim(name, disk{})
		lab.Stays(t, 2*time.Second, "the claim waits", s.is("pvc/"+name, binding, "Pending"))
		s.volume(name, disk{})
		lab.Within(t, 6*time.Second, "the claim is bound", s.is("pvc/"+name, binding, "Bound $NS-"+name))
	}
}

func TestStorageBinderNeverReleasesALiveVolumeOnAStaleClaimCache(t *testing.T) {
	s := private(t)
	proxy := s.NewProxy()
	s.Manage(t, proxy.Flag())
	s = s.in(s.Namespace(t))
	s.bound("warm-up", disk{})

	proxy.Stall("persistentvolumeclaims")
	s.claim("data", disk{})
	s.volume("made", s.provisioned("data"))
	s.available("control", disk{class: "other"})
	lab.Stays(t, 2*lab.Quiet, "the volume is not given up", func() error {
		now := s.read("pv/$NS-made", phase+" {.spec.claimRef.name} {.metadata.deletionTimestamp}")
		return lab.Want(now == "Pending data" || now == "Available data" || now == "Bound data", "%s", now)
	})
	proxy.Resume("persistentvolumeclaims")
	s.await("pvc/data", binding, "Bound $NS-made")
}
