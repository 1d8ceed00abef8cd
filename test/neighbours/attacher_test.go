package neighbours

import (
	"fmt"
	"strings"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// The scenario plays the CSI attacher and the kubelets' volume managers, one step at a time. Neither calls the driver.

const attacherFinalizer = "external-attacher/lab-example"

// awaitAttachments waits until the only VolumeAttachments are those of the set's volumes to one node.
func (v *volumeSet) awaitAttachments(node string) {
	v.T.Helper()
	v.Eventually("the volumes have VolumeAttachments to node "+node+" alone", v.attachmentsAre(node, intact))
}

// An attachmentState tells whether the manager has deleted a VolumeAttachment that the attacher's finalizer still holds.
type attachmentState string

const (
	intact      attachmentState = "intact"
	terminating attachmentState = "terminating"
)

// attachmentsAre is a check that the only VolumeAttachments are those of the set's volumes to one node, in one state.
func (v *volumeSet) attachmentsAre(node string, state attachmentState) func() error {
	return func() error {
		var got, want []string
		for _, attachment := range v.List("va", "") {
			seen := intact
			if attachment.GetDeletionTimestamp() != nil {
				seen = terminating
			}
			target := v.Render(attachment.Object, "{.spec.attacher} {.spec.nodeName} {.spec.source.persistentVolumeName}")
			got = append(got, fmt.Sprintf("va/%s %s %s", attachment.GetName(), target, seen))
		}
		for _, volume := range v.volumes {
			want = append(want, fmt.Sprintf("%s $NS.example $NS-%s %s %s", v.Attachment(volume.handle, node), node, volume.pv, state))
		}
		return v.SameLines(got, want)
	}
}

// confirmAttach plays the attacher that has attached the volumes to a node.
func (v *volumeSet) confirmAttach(node string) {
	v.T.Helper()
	for _, volume := range v.volumes {
		attachment := v.Attachment(volume.handle, node)
		v.Patch(attachment, "metadata: {finalizers: ["+attacherFinalizer+"]}")
		v.Patch(attachment, "status: {attached: true}", "status")
	}
}

// confirmDetach plays the attacher that has detached the volumes from a node.
func (v *volumeSet) confirmDetach(node string) {
	v.T.Helper()
	for _, volume := range v.volumes {
		v.Patch(v.Attachment(volume.handle, node), "metadata: {finalizers: null}")
	}
}

// mount plays the kubelet, which mounts the volumes once its Node lists them as attached.
func (v *volumeSet) mount(node string) {
	v.T.Helper()
	var names []string
	for _, volume := range v.volumes {
		names = append(names, scene.UniqueName(volume.handle))
	}
	lab.Eventually(v.T, "node "+node+" lists the volumes as attached", func() error {
		return v.SameLines(strings.Fields(v.Read("node/$NS-"+node, scene.AttachedVolumes)), names)
	})
	v.Patch("node/$NS-"+node, "status: {volumesInUse: ["+strings.Join(names, ", ")+"]}", "status")
	v.AwaitNodeSeen("$NS-" + node)
}
