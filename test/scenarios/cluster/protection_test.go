package cluster

import (
	"testing"

	"github.com/minikcm/minikcm/test/scene"
)

const finalizers = "{.metadata.finalizers[*]}"

func TestStorageProtectionHoldsAClaimWhileAScheduledPodUsesIt(t *testing.T) {
	s := shared(t)
	s.bound("data", disk{})
	s.pod("user", pod{meta: scene.SlowToStop, spec: mounts("data")})
	s.pod("unscheduled", pod{node: "-", spec: "schedulerName: nobody, " + mounts("data")})
	s.claim("unused", disk{})
	s.remove("pvc/data")
	s.remove("pvc/unused")
	s.awaitGone("pvc/unused")
	s.remove("pod/user")
	s.keep("pvc/data", finalizers, "kubernetes.io/pvc-protection")
	s.patch("pod/user", "metadata: {annotations: null}")
	s.awaitGone("pvc/data")
}

func TestStorageProtectionHoldsAVolumeWhileItIsBound(t *testing.T) {
	s := shared(t)
	s.bound("data", disk{})
	s.available("free", disk{})
	s.patch("pv/$NS-data", "metadata: {finalizers: [lab.example/hold]}")
	s.await("pv/$NS-data", finalizers, "lab.example/hold kubernetes.io/pv-protection")
	s.remove("pv/$NS-data")
	s.remove("pv/$NS-free")
	s.awaitGone("pv/$NS-free")
	s.keep("pv/$NS-data", finalizers, "lab.example/hold kubernetes.io/pv-protection")
	s.remove("pvc/data")
	s.await("pv/$NS-data", finalizers, "lab.example/hold")
}

func TestStorageProtectionHoldsAnAttributesClassWhileAnythingNamesItSince134(t *testing.T) {
	s := shared(t)
	s.claim("data", disk{spec: "volumeAttributesClassName: $NS-claimed"})
	s.available("data", disk{spec: "volumeAttributesClassName: $NS-applied"})
	for _, name := range []string{"claimed", "applied", "unused"} {
		s.create("vac/$NS-"+name, "driverName: $NS.example, parameters: {iops: high}")
		s.await("vac/$NS-"+name, finalizers, "kubernetes.io/vac-protection")
		s.remove("vac/$NS-" + name)
	}
	s.awaitGone("vac/$NS-unused")
	s.keep("vac/$NS-claimed", finalizers, "kubernetes.io/vac-protection")
	s.remove("pvc/data")
	s.awaitGone("vac/$NS-claimed")
	s.expect("vac/$NS-applied", finalizers, "kubernetes.io/vac-protection")
	s.remove("pv/$NS-data")
	s.awaitGone("vac/$NS-applied")
}
