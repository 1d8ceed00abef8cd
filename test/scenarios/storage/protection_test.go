package storage

import (
	"testing"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestProtectionHoldsAClaimWhileAScheduledPodUsesIt(t *testing.T) {
	s := scene.Shared(t)
	s.AddBoundPVC("data", scene.Disk{})
	s.AddPod("user", scene.PodBody{Meta: scene.SlowToStop, Spec: scene.Mounts("data")})
	s.AddPod("unscheduled", scene.PodBody{Node: "-", Spec: "schedulerName: nobody, " + scene.Mounts("data")})
	s.AddPVC("unused", scene.Disk{})
	s.Delete("pvc/data")
	s.Delete("pvc/unused")
	s.AwaitGone("pvc/unused")
	s.Delete("pod/user")
	s.Keep("pvc/data", scene.Finalizers, "kubernetes.io/pvc-protection")
	s.Patch("pod/user", "metadata: {annotations: null}")
	s.AwaitGone("pvc/data")
}

func TestProtectionHoldsAVolumeWhileItIsBound(t *testing.T) {
	s := scene.Shared(t)
	s.AddBoundPVC("data", scene.Disk{})
	s.AddAvailablePV("free", scene.Disk{})
	s.Patch("pv/$NS-data", "metadata: {finalizers: [lab.example/hold]}")
	s.Await("pv/$NS-data", scene.Finalizers, "lab.example/hold kubernetes.io/pv-protection")
	s.Delete("pv/$NS-data")
	s.Delete("pv/$NS-free")
	s.AwaitGone("pv/$NS-free")
	s.Keep("pv/$NS-data", scene.Finalizers, "lab.example/hold kubernetes.io/pv-protection")
	s.Delete("pvc/data")
	s.Await("pv/$NS-data", scene.Finalizers, "lab.example/hold")
}

func TestProtectionHoldsAnAttributesClassWhileAnythingNamesIt(t *testing.T) {
	lab.Since(t, 34)
	s := scene.Shared(t)
	s.AddPVC("data", scene.Disk{Spec: "volumeAttributesClassName: $NS-claimed"})
	s.AddAvailablePV("data", scene.Disk{Spec: "volumeAttributesClassName: $NS-applied"})
	for _, name := range []string{"claimed", "applied", "unused"} {
		s.Create("vac/$NS-"+name, "driverName: $NS.example, parameters: {iops: high}")
		s.Await("vac/$NS-"+name, scene.Finalizers, "kubernetes.io/vac-protection")
		s.Delete("vac/$NS-" + name)
	}
	s.AwaitGone("vac/$NS-unused")
	s.Keep("vac/$NS-claimed", scene.Finalizers, "kubernetes.io/vac-protection")
	s.Delete("pvc/data")
	s.AwaitGone("vac/$NS-claimed")
	s.Expect("vac/$NS-applied", scene.Finalizers, "kubernetes.io/vac-protection")
	s.Delete("pv/$NS-data")
	s.AwaitGone("vac/$NS-applied")
}

func TestClaimSaysWhetherItIsUnused(t *testing.T) {
	s := scene.Shared(t)
	s.AddBoundPVC("data", scene.Disk{})
	if lab.Minor() < 37 {
		s.Keep("pvc/data", scene.Condition("Unused"), "")
		return
	}
	s.Await("pvc/data", scene.Condition("Unused"), "True NoPodsUsingPVC")
	s.AddPod("waiting", scene.PodBody{Node: "-", Spec: "schedulerName: nobody, " + scene.Mounts("data")})
	s.Await("pvc/data", scene.Condition("Unused"), "False PodUsingPVC")
	s.AddPod("user", scene.PodBody{Image: lab.ImageManual, Spec: "restartPolicy: Never, " + scene.Mounts("data")})
	s.Delete("pod/waiting")
	s.Keep("pvc/data", scene.Condition("Unused"), "False PodUsingPVC")
	s.Exit("user", 0)
	s.Await("pvc/data", scene.Condition("Unused"), "True NoPodsUsingPVC")
}
