package storage

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// inTreeVolume creates pv/$NS-name from a source that is not CSI.
func inTreeVolume(s scene.Scene, name string, d scene.Disk) {
	s.T.Helper()
	s.Create("pv/$NS-"+name, fmt.Sprintf("%s, capacity: {storage: 1Gi}, %s}", d.Common(), d.Spec))
}

func TestInTreeVolumesGoToTheirCSIDriver(t *testing.T) {
	const driver = "ebs.csi.aws.com"
	s := scene.Shared(t)
	s.AddStorageNode("a")
	s.Create("sc/$NS", "provisioner: kubernetes.io/aws-ebs, allowVolumeExpansion: true")
	s.AddPVC("data", scene.Disk{})
	s.Await("pvc/data", provisioner, driver+" "+driver)
	inTreeVolume(s, "data", scene.Disk{
		Meta: "annotations: {pv.kubernetes.io/provisioned-by: kubernetes.io/aws-ebs}", Spec: "awsElasticBlockStore: {volumeID: vol-1}",
	})
	s.Await("pv/$NS-data", scene.Phase+" "+scene.Annotation("pv.kubernetes.io/migrated-to"), "Bound "+driver)

	s.AddPod("user", scene.PodBody{Node: "$NS-a", Spec: `volumes: [{name: a, persistentVolumeClaim: {claimName: data}},
		{name: b, awsElasticBlockStore: {volumeID: vol-2}}]`})
	attachment := func(handle string) string {
		return fmt.Sprintf("va/csi-%x", sha256.Sum256([]byte(handle+driver+s.NS+"-a")))
	}
	s.Await(attachment("vol-1"), "{.spec.attacher} {.spec.source.persistentVolumeName}", driver+" $NS-data")
	s.Await(attachment("vol-2"), "{.spec.source.inlineVolumeSpec.csi.volumeHandle}", "vol-2")
	s.Patch(attachment("vol-2"), "status: {attached: true}", "status")
	s.Await("node/$NS-a", scene.AttachedVolumes, "kubernetes.io/csi/"+driver+"^vol-2")
	s.Patch(attachment("vol-1"), "status: {attached: true}", "status")

	s.Patch("pvc/data", "spec: {resources: {requests: {storage: 2Gi}}}")
	s.Await("pvc/data", scene.Annotation("volume.kubernetes.io/storage-resizer"), driver)
	s.AwaitEvent("data", "ExternalExpanding")
	s.Delete("pod/user")
	s.AwaitGone(attachment("vol-1"))
	s.AwaitGone(attachment("vol-2"))
}

func TestBinderSaysWhatItCannotReclaim(t *testing.T) {
	const orphan = "claimRef: {namespace: $NS, name: gone, uid: gone}, persistentVolumeReclaimPolicy: "
	s := scene.Shared(t)
	inTreeVolume(s, "delete", scene.Disk{Spec: "nfs: {server: nfs.invalid, path: /a}, " + orphan + "Delete"})
	s.AddPV("recycle", scene.Disk{Spec: orphan + "Recycle"})
	for name, reason := range map[string]string{"delete": "VolumeFailedDelete", "recycle": "VolumeFailedRecycle"} {
		s.Await("pv/$NS-"+name, scene.Phase, "Failed")
		s.AwaitEvent("$NS-"+name, reason)
	}
}

func TestWhatIsUnsupportedOrMalformedGetsAWarning(t *testing.T) {
	lab.BeyondUpstream(t)
	s := scene.Shared(t)
	s.AddStorageNode("a")
	s.AddPod("flex-user", scene.PodBody{Node: "$NS-a", Spec: "volumes: [{name: a, flexVolume: {driver: lab.example/flex}}]"})
	s.AddPV("malformed", scene.Disk{Spec: "claimRef: {name: a/b, uid: x}"})
	s.AwaitEvent("flex-user", "FailedAttachVolume")
	s.AwaitEvent("$NS-malformed", "FailedBinding")
	s.Expect("pv/$NS-malformed", scene.Phase, "Pending")
}

func TestBinderGivesEachOfManyRivalsAVolumeOfItsOwn(t *testing.T) {
	const count = 12
	s := scene.Shared(t)
	for i := range count + 3 {
		s.AddPVC(fmt.Sprint("c", i), scene.Disk{})
	}
	for i := range count {
		s.AddPV(fmt.Sprint("v", i), scene.Disk{})
	}
	lab.Eventually(t, "every volume and one claim name each other", func() error {
		var pairs []string
		for i := range count {
			pairs = append(pairs, s.Read(fmt.Sprint("pv/$NS-v", i), "{.status.phase} {.metadata.name} {.spec.claimRef.name}"))
		}
		bound := slices.DeleteFunc(s.ReadEach("pvc", "", scene.Binding+" {.metadata.name}"), func(line string) bool { return line[0] == 'P' })
		return s.SameLines(bound, pairs)
	})
}

func TestAttachSharesAManyWriterVolumeAndSkipsADriverWithoutAttacher(t *testing.T) {
	lab.BeyondUpstream(t)
	s := scene.Shared(t)
	s.AddBoundPVC("data", scene.Disk{Modes: "ReadWriteMany"})
	for _, node := range []string{"a", "b"} {
		s.AddStorageNode(node)
		s.AddPod(node, scene.PodBody{Node: "$NS-" + node, Spec: scene.Mounts("data")})
		s.Await(s.Attachment("data", node), "{.spec.nodeName}", "$NS-"+node)
	}
	s.Patch(s.Attachment("data", "a"), "status: {attachError: {message: no room}}", "status")
	s.AwaitEvent("a", "FailedAttachVolume")
	s.Patch(s.Attachment("data", "b"), "status: {attached: true}", "status")
	s.Await("node/$NS-b", scene.AttachedVolumes, scene.UniqueName("data"))
	s.Create("csidriver/$NS.example", "spec: {attachRequired: false}")
	s.AwaitGone(s.Attachment("data", "b"))
}

func TestAttachReplacesALostAttachmentAndOutlivesTheVolume(t *testing.T) {
	lab.BeyondUpstream(t)
	s := scene.Shared(t)
	s.AddStorageNode("a")
	s.AddBoundPVC("data", scene.Disk{})
	s.AddPod("user", scene.PodBody{Node: "$NS-a", Spec: scene.Mounts("data")})
	s.Attach("data", "a")
	s.Delete(s.Attachment("data", "a"))
	s.Await("node/$NS-a", scene.AttachedVolumes, "")
	s.Attach("data", "a")

	s.Delete("pod/user")
	s.Delete("pvc/data")
	s.Delete("pv/$NS-data")
	s.AwaitGone("pv/$NS-data")
	s.Expect(s.Attachment("data", "a"), "{.status.attached}", "true")
	s.Unmount("a")
	s.AwaitGone(s.Attachment("data", "a"))
	s.Await("node/$NS-a", scene.AttachedVolumes, "")
}

func TestResourceClaimIsReservedForAPodThatSkipsTheScheduler(t *testing.T) {
	lab.Since(t, 34)
	s := scene.Shared(t)
	s.Create("claim/gpu", "spec: {"+scene.OneDevice+"}")
	s.AddPod("user", scene.PodBody{Spec: "resourceClaims: [{name: card, resourceClaimName: gpu}]"})
	s.Patch("claim/gpu", "status: {allocation: {devices: {results: [{request: gpu, driver: lab.example, pool: p, device: d0}]}}}", "status")
	s.Await("claim/gpu", "{.status.reservedFor[*].uid}", s.Read("pod/user", scene.UID))
}

func TestEphemeralVolumeWaitsForAStrangersClaimToGo(t *testing.T) {
	s := scene.Shared(t)
	s.AddPVC("squatted-scratch", scene.Disk{})
	s.AddPod("squatted", scene.PodBody{Spec: scratch})
	s.AwaitEvent("squatted", "FailedBinding")
	s.Delete("pvc/squatted-scratch")
	s.Await("pvc/squatted-scratch", "{.metadata.ownerReferences[*].name}", "squatted")
}
