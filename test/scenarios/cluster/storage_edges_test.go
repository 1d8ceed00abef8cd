package cluster

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

// awaitStorageEvent waits for an event about an object of the scenario's.
func (s stage) awaitStorageEvent(name, reason string) {
	s.t.Helper()
	lab.Eventually(s.t, s.expand(name)+" has the event "+reason, func() error {
		selector := fmt.Sprintf("--field-selector=involvedObject.name=%s,reason=%s", s.expand(name), reason)
		found, err := s.Kubectl("", "get", "events", "--all-namespaces", selector, "-o=jsonpath={.items[*].involvedObject}")
		return lab.Want(err == nil && strings.Contains(found, s.ns), "%q, %v", found, err)
	})
}

// inTreeVolume creates pv/$NS-name from a source that is not CSI.
func (s stage) inTreeVolume(name string, d disk) {
	s.t.Helper()
	s.create("pv/$NS-"+name, fmt.Sprintf("%s, capacity: {storage: 1Gi}, %s}", d.common(), d.spec))
}

func TestStorageInTreeVolumesGoToTheirCSIDriver(t *testing.T) {
	const driver = "ebs.csi.aws.com"
	s := shared(t)
	s.storageNode("a")
	s.create("sc/$NS", "provisioner: kubernetes.io/aws-ebs, allowVolumeExpansion: true")
	s.claim("data", disk{})
	s.await("pvc/data", provisioner, driver+" "+driver)
	s.inTreeVolume("data", disk{
		meta: "annotations: {pv.kubernetes.io/provisioned-by: kubernetes.io/aws-ebs}", spec: "awsElasticBlockStore: {volumeID: vol-1}",
	})
	s.await("pv/$NS-data", phase+" "+annotation("pv.kubernetes.io/migrated-to"), "Bound "+driver)

	s.pod("user", pod{node: "$NS-a", spec: `volumes: [{name: a, persistentVolumeClaim: {claimName: data}},
		{name: b, awsElasticBlockStore: {volumeID: vol-2}}]`})
	attachment := func(handle string) string {
		return fmt.Sprintf("va/csi-%x", sha256.Sum256([]byte(handle+driver+s.ns+"-a")))
	}
	s.await(attachment("vol-1"), "{.spec.attacher} {.spec.source.persistentVolumeName}", driver+" $NS-data")
	s.await(attachment("vol-2"), "{.spec.source.inlineVolumeSpec.csi.volumeHandle}", "vol-2")
	s.patch(attachment("vol-2"), "status: {attached: true}", "status")
	s.await("node/$NS-a", attachedVolumes, "kubernetes.io/csi/"+driver+"^vol-2")
	s.patch(attachment("vol-1"), "status: {attached: true}", "status")

	s.patch("pvc/data", "spec: {resources: {requests: {storage: 2Gi}}}")
	s.await("pvc/data", annotation("volume.kubernetes.io/storage-resizer"), driver)
	s.awaitStorageEvent("data", "ExternalExpanding")
	s.remove("pod/user")
	s.awaitGone(attachment("vol-1"))
	s.awaitGone(attachment("vol-2"))
}

func TestStorageBinderSaysWhatItCannotReclaim(t *testing.T) {
	const orphan = "claimRef: {namespace: $NS, name: gone, uid: gone}, persistentVolumeReclaimPolicy: "
	s := shared(t)
	s.inTreeVolume("delete", disk{spec: "nfs: {server: nfs.invalid, path: /a}, " + orphan + "Delete"})
	s.volume("recycle", disk{spec: orphan + "Recycle"})
	for name, reason := range map[string]string{"delete": "VolumeFailedDelete", "recycle": "VolumeFailedRecycle"} {
		s.await("pv/$NS-"+name, phase, "Failed")
		s.awaitStorageEvent("$NS-"+name, reason)
	}
}

func TestStorageWhatIsUnsupportedOrMalformedGetsAWarningBeyondUpstream(t *testing.T) {
	s := shared(t)
	s.storageNode("a")
	s.pod("flex-user", pod{node: "$NS-a", spec: "volumes: [{name: a, flexVolume: {driver: lab.example/flex}}]"})
	s.inTreeVolume("recycle", disk{spec: `nfs: {server: nfs.invalid, path: /a}, persistentVolumeReclaimPolicy: Recycle,
		claimRef: {namespace: $NS, name: gone, uid: gone}`})
	s.volume("malformed", disk{spec: "claimRef: {name: a/b, uid: x}"})
	s.awaitStorageEvent("flex-user", "FailedAttachVolume")
	s.awaitStorageEvent("$NS-recycle", "VolumeFailedRecycle")
	s.awaitStorageEvent("$NS-malformed", "FailedBinding")
	s.expect("pv/$NS-recycle", holder, "Released gone gone")
	s.expect("pv/$NS-malformed", phase, "Pending")
}

func TestStorageBinderGivesEachOfManyRivalsAVolumeOfItsOwn(t *testing.T) {
	const count = 12
	s := shared(t)
	for i := range count + 3 {
		s.claim(fmt.Sprint("c", i), disk{})
	}
	for i := range count {
		s.volume(fmt.Sprint("v", i), disk{})
	}
	lab.Eventually(t, "every volume and one claim name each other", func() error {
		var pairs []string
		for i := range count {
			pairs = append(pairs, s.read(fmt.Sprint("pv/$NS-v", i), "{.status.phase} {.metadata.name} {.spec.claimRef.name}"))
		}
		bound := slices.DeleteFunc(s.each("pvc", "", binding+" {.metadata.name}"), func(line string) bool { return line[0] == 'P' })
		return s.same(bound, pairs)
	})
}

func TestStorageAttachSharesAManyWriterVolumeAndSkipsADriverWithoutAttacherBeyondUpstream(t *testing.T) {
	s := shared(t)
	s.bound("data", disk{modes: "ReadWriteMany"})
	for _, node := range []string{"a", "b"} {
		s.storageNode(node)
		s.pod(node, pod{node: "$NS-" + node, spec: mounts("data")})
		s.await(s.attachment("data", node), "{.spec.nodeName}", "$NS-"+node)
	}
	s.patch(s.attachment("data", "a"), "status: {attachError: {message: no room}}", "status")
	s.awaitStorageEvent("a", "FailedAttachVolume")
	s.patch(s.attachment("data", "b"), "status: {attached: true}", "status")
	s.await("node/$NS-b", attachedVolumes, uniqueName("data"))
	s.create("csidriver/$NS.example", "spec: {attachRequired: false}")
	s.awaitGone(s.attachment("data", "b"))
}

func TestStorageAttachReplacesALostAttachmentAndOutlivesTheVolumeBeyondUpstream(t *testing.T) {
	s := shared(t)
	s.storageNode("a")
	s.bound("data", disk{})
	s.pod("user", pod{node: "$NS-a", spec: mounts("data")})
	s.attach("data", "a")
	s.remove(s.attachment("data", "a"))
	s.await("node/$NS-a", attachedVolumes, "")
	s.attach("data", "a")

	s.remove("pod/user")
	s.remove("pvc/data")
	s.remove("pv/$NS-data")
	s.awaitGone("pv/$NS-data")
	s.expect(s.attachment("data", "a"), "{.status.attached}", "true")
	s.unmount("a")
	s.awaitGone(s.attachment("data", "a"))
	s.await("node/$NS-a", attachedVolumes, "")
}

func TestStorageResourceClaimIsReservedForAPodThatSkipsTheSchedulerSince134(t *testing.T) {
	s := shared(t)
	s.create("claim/gpu", "spec: {"+oneDevice+"}")
	s.pod("user", pod{spec: "resourceClaims: [{name: card, resourceClaimName: gpu}]"})
	s.patch("claim/gpu", "status: {allocation: {devices: {results: [{request: gpu, driver: lab.example, pool: p, device: d0}]}}}", "status")
	s.await("claim/gpu", "{.status.reservedFor[*].uid}", s.read("pod/user", uid))
}

func TestStorageEphemeralVolumeWaitsForAStrangersClaimToGo(t *testing.T) {
	s := shared(t)
	s.claim("squatted-scratch", disk{})
	s.pod("squatted", pod{spec: scratch})
	s.awaitStorageEvent("squatted", "FailedBinding")
	s.remove("pvc/squatted-scratch")
	s.await("pvc/squatted-scratch", "{.metadata.ownerReferences[*].name}", "squatted")
}
