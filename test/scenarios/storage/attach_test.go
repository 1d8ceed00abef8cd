package storage

import (
	"crypto/sha256"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestAttachReportsAVolumeOnlyOnceAttachedAndDetachesOnlyOnceUnmounted(t *testing.T) {
	s := scene.Shared(t)
	s.AddStorageNode("a")
	s.AddBoundPVC("data", scene.Disk{})
	s.AddPod("user", scene.PodBody{Node: "$NS-a", Spec: scene.Mounts("data")})
	s.Await(s.Attachment("data", "a"), "{.spec.nodeName}", "$NS-a")
	s.Keep("node/$NS-a", scene.AttachedVolumes, "")
	s.Attach("data", "a")
	s.Delete("pod/user")
	s.AwaitGone("pod/user")
	s.Keep(s.Attachment("data", "a"), "{.status.attached}", "true")
	s.Unmount("a")
	s.AwaitGone(s.Attachment("data", "a"))
	s.Await("node/$NS-a", scene.AttachedVolumes, "")
}

func TestAttachMovesAReadWriteOnceVolumeOnlyAfterTheDetachIsDone(t *testing.T) {
	s := scene.Shared(t)
	s.AddStorageNode("a")
	s.AddStorageNode("b")
	s.AddBoundPVC("data", scene.Disk{})
	s.AddPod("first", scene.PodBody{Node: "$NS-a", Spec: scene.Mounts("data")})
	s.Attach("data", "a")
	old, next := s.Attachment("data", "a"), s.Attachment("data", "b")
	s.Patch(old, "metadata: {finalizers: [lab.example/attacher]}")
	s.AddPod("second", scene.PodBody{Node: "$NS-b", Spec: scene.Mounts("data")})
	s.Keep(next, "", "absent")
	s.Delete("pod/first")
	s.Unmount("a")
	s.Await(old, "{.metadata.deletionGracePeriodSeconds}", "0")
	s.Keep(next, "", "absent")
	s.Expect("node/$NS-a", scene.AttachedVolumes, "")
	s.Patch(old, "metadata: {finalizers: null}")
	s.Attach("data", "b")
}

func TestAttachForcesADetachFromANodeThatIsOutOfService(t *testing.T) {
	s := scene.Shared(t)
	s.AddStorageNode("a")
	s.AddBoundPVC("data", scene.Disk{})
	s.AddPod("user", scene.PodBody{Node: "$NS-a", Spec: scene.Mounts("data")})
	s.Attach("data", "a")
	s.Nodes.Silence(s.NS + "-a")
	s.Nodes.SetCondition(s.NS+"-a", corev1.NodeReady, corev1.ConditionFalse)
	s.Do("delete", "pod/user", "--force", "--grace-period=0")
	s.Keep(s.Attachment("data", "a"), "{.status.attached}", "true")
	lab.Eventually(t, "the node is tainted", func() error {
		_, err := s.Kubectl("", "taint", "node", s.NS+"-a", "--overwrite", "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute")
		return err
	})
	s.AwaitGone(s.Attachment("data", "a"))
	s.Await("node/$NS-a", scene.AttachedVolumes, "")
}

func TestAttachDetachesNothingInUseAcrossARestart(t *testing.T) {
	s := scene.PrivateWithNode(t)
	manager := s.Manage(t)
	s = s.In(s.Namespace(t))
	for _, name := range []string{"running", "mounted", "done"} {
		s.AddStorageNode(name)
		s.AddBoundPVC(name, scene.Disk{})
		s.AddPod(name, scene.PodBody{Node: "$NS-" + name, Spec: scene.Mounts(name)})
		s.Attach(name, name)
	}
	manager.Kill()
	s.Unmount("running") // wanted by its pod alone
	s.Delete("pod/mounted")
	s.Delete("pod/done")
	s.Unmount("done")
	s.AwaitEach("pod", "", "{.metadata.name}", "running")
	since := time.Now()
	s.Manage(t)

	s.AwaitGone(s.Attachment("done", "done"))
	s.Await("node/$NS-done", scene.AttachedVolumes, "")
	s.Keep("node/$NS-running", scene.AttachedVolumes, scene.UniqueName("running"))
	for _, write := range s.Writes(since, "volumeattachments") {
		if write != "delete "+s.Attachment("done", "done")[len("va/"):] {
			t.Fatalf("unexpected %s", write)
		}
	}
	s.Unmount("mounted")
	s.AwaitGone(s.Attachment("mounted", "mounted"))
}

func TestAttachesAVSphereVolumeWithAStoragePolicyAndHoldsUpNoOther(t *testing.T) {
	lab.BeyondUpstream(t)
	s := scene.Shared(t)
	s.AddStorageNode("a")
	s.AddBoundPVC("data", scene.Disk{})
	s.AddPod("user", scene.PodBody{Node: "$NS-a", Spec: scene.Mounts("data")})
	s.Attach("data", "a")
	s.AddPod("old", scene.PodBody{Node: "$NS-a", Spec: `tolerations: [{operator: Exists}],
		volumes: [{name: data, vsphereVolume: {volumePath: "[store] old.vmdk", storagePolicyName: gold}}]`})
	attachment := fmt.Sprintf("va/csi-%x", sha256.Sum256([]byte("[store] old.vmdk"+"csi.vsphere.vmware.com"+s.NS+"-a")))
	s.Await(attachment, "{.spec.source.inlineVolumeSpec.csi.volumeAttributes.storagepolicyname}", "gold")

	s.Patch("node/$NS-a", "spec: {taints: [{key: "+corev1.TaintNodeOutOfService+", effect: NoExecute}]}")
	s.AwaitGone(s.Attachment("data", "a"))
}

func TestAnAttachmentThatSomeoneElseMakesIsLeftAlone(t *testing.T) {
	s := scene.Shared(t)
	s.AddStorageNode("a")
	s.AddBoundPVC("data", scene.Disk{})
	attachment := s.Attachment("data", "a")
	s.Create(attachment, "spec: {attacher: $NS.example, nodeName: $NS-a, source: {persistentVolumeName: $NS-data}}")
	s.Patch(attachment, "status: {attached: true}", "status")
	s.Keep(attachment, "{.status.attached}", "true")
}
