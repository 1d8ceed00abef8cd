package storage

import (
	"fmt"
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

var provisioner = scene.Annotation("volume.kubernetes.io/storage-provisioner") + " " + scene.Annotation("volume.beta.kubernetes.io/storage-provisioner")

func TestBinderPicksTheSmallestVolumeThatFits(t *testing.T) {
	s := scene.Shared(t)
	for name, size := range map[string]string{"a": "20Gi", "b": "1Gi", "c": "5Gi", "d": "6000Mi"} {
		s.AddAvailablePV(name, scene.Disk{Size: size, Modes: "ReadWriteOnce, ReadOnlyMany"})
	}
	s.AddPVC("data", scene.Disk{Size: "2Gi"})
	chosen := scene.Annotation("pv.kubernetes.io/bound-by-controller")
	s.Await("pvc/data", scene.Binding+" {.status.capacity.storage} {.status.accessModes[*]} "+scene.Annotation("pv.kubernetes.io/bind-completed")+" "+chosen,
		"Bound $NS-c 5Gi ReadWriteOnce ReadOnlyMany yes yes")
	s.Await("pv/$NS-c", scene.Holder+" {.spec.claimRef.kind} {.spec.claimRef.namespace} "+chosen,
		"Bound data "+s.Read("pvc/data", scene.UID)+" PersistentVolumeClaim $NS yes")
	s.Expect("pv/$NS-d", scene.Holder, "Available")
}

func TestBinderPassesOverVolumesThatDoNotMatch(t *testing.T) {
	s := scene.Shared(t)
	const fast = "labels: {speed: fast}"
	s.AddAvailablePV("class", scene.Disk{Modes: "ReadWriteMany", Meta: fast, Class: "$NS-other"})
	s.AddAvailablePV("label", scene.Disk{Modes: "ReadWriteMany"})
	s.AddAvailablePV("access", scene.Disk{Meta: fast})
	s.AddAvailablePV("block", scene.Disk{Modes: "ReadWriteMany", Meta: fast, Spec: "volumeMode: Block"})
	s.AddAvailablePV("right", scene.Disk{Modes: "ReadWriteMany", Meta: fast, Size: "9Gi"})
	wanted := scene.Disk{Modes: "ReadWriteMany", Spec: "selector: {matchLabels: {speed: fast}}"}
	s.AddPVC("first", wanted)
	s.Await("pvc/first", scene.Binding, "Bound $NS-right")
	s.AddPVC("second", wanted)
	s.Keep("pvc/second", scene.Binding, "Pending")
}

func TestBinderHonoursAChoiceMadeOnEitherSide(t *testing.T) {
	s := scene.Shared(t)
	s.AddAvailablePV("reserved", scene.Disk{Size: "9Gi", Spec: "claimRef: {namespace: $NS, name: expected}"})
	s.AddAvailablePV("named", scene.Disk{Size: "5Gi"})
	s.AddAvailablePV("spare", scene.Disk{})
	chosen := " " + scene.Annotation("pv.kubernetes.io/bound-by-controller")
	s.AddPVC("intruder", scene.Disk{Spec: "volumeName: $NS-reserved"})
	s.AddPVC("picky", scene.Disk{Spec: "volumeName: $NS-named"})
	s.Await("pvc/picky", scene.Binding+chosen, "Bound $NS-named")
	s.Keep("pvc/intruder", scene.Phase, "Pending")
	s.AddPVC("expected", scene.Disk{})
	s.Await("pvc/expected", scene.Binding, "Bound $NS-reserved")
	s.Await("pv/$NS-reserved", scene.Holder+chosen, "Bound expected "+s.Read("pvc/expected", scene.UID))
	s.Expect("pv/$NS-spare", scene.Holder, "Available")
}

func TestBinderBindsALateBindingClaimOnceItsPodIsScheduled(t *testing.T) {
	lab.NeedsScheduler(t)
	s := scene.Shared(t)
	s.Create("sc/$NS", "provisioner: $NS.example, volumeBindingMode: WaitForFirstConsumer")
	s.AddPVC("static", scene.Disk{})
	s.AwaitEvent("static", "WaitForFirstConsumer")
	s.AddAvailablePV("local", scene.Disk{Spec: "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-1]}]}]}}"})
	s.AddPVC("dynamic", scene.Disk{Size: "5Gi"})
	s.Keep("pvc/static", scene.Binding, "Pending")
	s.Expect("pvc/dynamic", provisioner, "")

	s.AddPod("a", scene.PodBody{Node: "-", Spec: "nodeSelector: {kubernetes.io/hostname: node-1}, " + scene.Mounts("static")})
	s.Await("pvc/static", scene.Binding, "Bound $NS-local")
	s.Await("pod/a", "{.spec.nodeName}", "node-1")
	s.AddPod("b", scene.PodBody{Node: "-", Spec: "nodeSelector: {kubernetes.io/hostname: node-2}, " + scene.Mounts("dynamic")})
	s.Await("pvc/dynamic", provisioner+" "+scene.Annotation("volume.kubernetes.io/selected-node"), "$NS.example $NS.example node-2")
}

func TestBinderLeavesCreationAndDeletionToTheProvisioner(t *testing.T) {
	s := scene.Shared(t)
	s.Create("sc/$NS", "provisioner: $NS.example")
	s.AddPVC("data", scene.Disk{})
	s.Await("pvc/data", scene.Phase+" "+provisioner, "Pending $NS.example $NS.example")
	s.AddPV("made", s.Provisioned("data"))
	s.Await("pvc/data", scene.Binding, "Bound $NS-made")
	s.Delete("pvc/data")
	s.Await("pv/$NS-made", scene.Phase, "Released")
	s.Keep("pv/$NS-made", scene.Phase+" {.metadata.deletionTimestamp}", "Released")
}

func TestBinderNeverGivesARetainedVolumeToANewClaimOfTheSameName(t *testing.T) {
	s := scene.Shared(t)
	s.AddBoundPVC("data", scene.Disk{})
	released := "Released data " + s.Read("pvc/data", scene.UID)
	s.Delete("pvc/data")
	s.AwaitGone("pvc/data")
	s.AddPVC("data", scene.Disk{})
	s.Await("pv/$NS-data", scene.Holder, released)
	s.Keep("pvc/data", scene.Binding, "Pending")
	s.Expect("pv/$NS-data", scene.Holder, released)
	s.Patch("pv/$NS-data", "spec: {claimRef: null}")
	s.Await("pvc/data", scene.Binding, "Bound $NS-data")
}

func TestBinderMarksAClaimLostWhenItsVolumeVanishes(t *testing.T) {
	s := scene.Shared(t)
	s.AddBoundPVC("data", scene.Disk{})
	s.AddAvailablePV("spare", scene.Disk{})
	s.Delete("pv/$NS-data")
	s.Patch("pv/$NS-data", "metadata: {finalizers: null}")
	s.Await("pvc/data", scene.Binding, "Lost $NS-data")
	s.Keep("pv/$NS-spare", scene.Holder, "Available")
	s.AddPV("data", scene.Disk{})
	s.Await("pvc/data", scene.Binding, "Bound $NS-data")
}

func TestBinderAppliesADefaultClassThatArrivesLater(t *testing.T) {
	s := scene.Shared(t)
	s.AddPVC("unset", scene.Disk{Class: "-"})
	s.AddPVC("classless", scene.Disk{Class: `""`})
	s.Create("sc/$NS", `metadata: {annotations: {storageclass.kubernetes.io/is-default-class: "true"}}, provisioner: $NS.example`)
	defer s.Delete("sc/$NS")
	s.Await("pvc/unset", "{.spec.storageClassName} "+provisioner, "$NS $NS.example $NS.example")
	s.Keep("pvc/classless", "{.spec.storageClassName} "+provisioner, "")
}

// A new volume is offered to the waiting claims at once, not at the next periodic pass.
func TestBinderBindsAWaitingClaimAsSoonAsAVolumeAppears(t *testing.T) {
	lab.BeyondUpstream(t)
	s := scene.Shared(t)
	for i := range 3 {
		name := fmt.Sprint("data-", i)
		s.AddPVC(name, scene.Disk{})
		lab.Stays(t, 2*time.Second, "the claim waits", s.Shows("pvc/"+name, scene.Binding, "Pending"))
		s.AddPV(name, scene.Disk{})
		lab.Within(t, 6*time.Second, "the claim is bound", s.Shows("pvc/"+name, scene.Binding, "Bound $NS-"+name))
	}
}

func TestBinderNeverReleasesALiveVolumeOnAStaleClaimCache(t *testing.T) {
	s := scene.PrivateWithNode(t)
	proxy := s.NewProxy()
	s.Manage(t, proxy.Flag())
	s = s.In(s.Namespace(t))
	s.AddBoundPVC("warm-up", scene.Disk{})

	proxy.Stall("persistentvolumeclaims")
	s.AddPVC("data", scene.Disk{})
	s.AddPV("made", s.Provisioned("data"))
	s.AddAvailablePV("control", scene.Disk{Class: "other"})
	lab.Stays(t, 2*lab.Quiet, "the volume is not given up", func() error {
		now := s.Read("pv/$NS-made", scene.Phase+" {.spec.claimRef.name} {.metadata.deletionTimestamp}")
		return lab.Want(now == "Pending data" || now == "Available data" || now == "Bound data", "%s", now)
	})
	proxy.Resume("persistentvolumeclaims")
	s.Await("pvc/data", scene.Binding, "Bound $NS-made")
}
