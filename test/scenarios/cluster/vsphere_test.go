package cluster

import (
	"crypto/sha256"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestStorageAttachesAVSphereVolumeWithAStoragePolicyAndHoldsUpNoOtherBeyondUpstream(t *testing.T) {
	s := shared(t)
	s.storageNode("a")
	s.bound("data", disk{})
	s.pod("user", pod{node: "$NS-a", spec: mounts("data")})
	s.attach("data", "a")
	s.pod("old", pod{node: "$NS-a", spec: `tolerations: [{operator: Exists}],
		volumes: [{name: data, vsphereVolume: {volumePath: "[store] old.vmdk", storagePolicyName: gold}}]`})
	attachment := fmt.Sprintf("va/csi-%x", sha256.Sum256([]byte("[store] old.vmdk"+"csi.vsphere.vmware.com"+s.ns+"-a")))
	s.await(attachment, "{.spec.source.inlineVolumeSpec.csi.volumeAttributes.storagepolicyname}", "gold")

	s.patch("node/$NS-a", "spec: {taints: [{key: "+corev1.TaintNodeOutOfService+", effect: NoExecute}]}")
	s.awaitGone(s.attachment("data", "a"))
}
