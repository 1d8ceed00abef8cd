package storage

import (
	"fmt"
	"testing"

	"github.com/minikcm/minikcm/test/scene"
)

func TestASingleWriterISCSIDiskMovesOnlyOnceUnmounted(t *testing.T) {
	const name = "kubernetes.io/iscsi/portal.invalid:3260:iqn.2026-01.example:$NS:3"
	s := scene.Shared(t)
	s.AddStorageNode("a")
	s.AddStorageNode("b")
	inTreeVolume(s, "data", scene.Disk{Spec: `iscsi: {targetPortal: "portal.invalid:3260", iqn: "iqn.2026-01.example:$NS", lun: 3}`})
	s.AddPVC("data", scene.Disk{})
	s.Await("pvc/data", scene.Phase, "Bound")

	s.AddPod("first", scene.PodBody{Node: "$NS-a", Spec: scene.Mounts("data")})
	s.Await("node/$NS-a", scene.AttachedVolumes, name)
	s.Patch("node/$NS-a", fmt.Sprintf("status: {volumesInUse: [%q]}", name), "status")
	s.AwaitNodeSeen("$NS-a")
	s.AddPod("second", scene.PodBody{Node: "$NS-b", Spec: scene.Mounts("data")})
	s.AwaitWarning("second", "FailedAttachVolume")
	s.Delete("pod/first")
	s.AwaitGone("pod/first")
	s.Keep("node/$NS-b", scene.AttachedVolumes, "")

	s.Unmount("a")
	s.Await("node/$NS-b", scene.AttachedVolumes, name)
	s.Await("node/$NS-a", scene.AttachedVolumes, "")
}

func TestFibreChannelDisksHaveTheNamesThatTheKubeletExpects(t *testing.T) {
	s := scene.Shared(t)
	for node, c := range map[string]struct{ source, name string }{
		"a": {"{targetWWNs: [$NS-1, $NS-2], lun: 2}", "kubernetes.io/fc/[$NS-1 $NS-2]:2"},
		"b": {"{wwids: [$NS-3, $NS-4]}", "kubernetes.io/fc/[$NS-3 $NS-4]"},
	} {
		s.AddStorageNode(node)
		s.AddPod("on-"+node, scene.PodBody{Node: "$NS-" + node, Spec: "volumes: [{name: v, fc: " + c.source + "}]"})
		s.Await("node/$NS-"+node, scene.AttachedVolumes, c.name)
		s.Delete("pod/on-" + node)
		s.Await("node/$NS-"+node, scene.AttachedVolumes, "")
	}
}

func TestARecycledVolumeIsAvailableOnlyOnceItsPodHasSucceeded(t *testing.T) {
	s := scene.Shared(t)
	inTreeVolume(s, "data", scene.Disk{Spec: "nfs: {server: nfs.invalid, path: /a}, persistentVolumeReclaimPolicy: Recycle"})
	s.AddPVC("data", scene.Disk{})
	s.Await("pvc/data", scene.Phase, "Bound")
	s.Delete("pvc/data")

	recyclers, recycler := s.In("default"), "pod/recycler-for-"+s.NS+"-data"
	recyclers.Await(recycler, "{.spec.volumes[0].nfs.path} {.spec.activeDeadlineSeconds}", "/a 300")
	s.Keep("pv/$NS-data", scene.Phase, "Released")
	recyclers.Patch(recycler, "status: {phase: Succeeded}", "status")
	s.Await("pv/$NS-data", scene.Phase+"{.spec.claimRef.name}", "Available")
	recyclers.AwaitGone(recycler)
}
