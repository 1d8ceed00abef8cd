package neighbours

import (
	"fmt"
	"os/exec"
	"syscall"
	"testing"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/programs"
	"github.com/minikcm/minikcm/test/scene"
)

func TestCSIVolumesLiveAndGoWithTheirStatefulSet(t *testing.T) {
	startVolumeSet(t).live()
}

func TestCSIVolumesDoNotLeakWhenTheManagerIsKilled(t *testing.T) {
	v := startVolumeSet(t)
	v.killsManager = true
	v.live()
}

// A volumeSet is the StatefulSet web, with a PVC for each of its two pods, and the programs that provide its volumes.
type volumeSet struct {
	scene.Scene
	manager      *lab.Manager
	killsManager bool
	driver       *driver
	provisioner  *lab.Process
	volumes      []volume
}

type volume struct{ pv, handle string }

var claims = []string{"data-web-0", "data-web-1"}

const storageUsed = `{.status.used.persistentvolumeclaims} {.status.used.requests\.storage}`

func startVolumeSet(t *testing.T) *volumeSet {
	mock, provisioner, resizer := find(t, programs.CSIMockDriver), find(t, programs.CSIProvisioner), find(t, programs.CSIResizer)
	lab.NeedsScheduler(t)
	c := scene.Private(t)
	c.StartScheduler()
	manager, ns := scene.Manage(t, c)
	v := &volumeSet{Scene: scene.At(t, c, ns), manager: manager}

	v.driver = startDriver(v.Scene, mock)
	flags := []string{"--csi-address=" + v.driver.socket, "--kubeconfig=" + adminKubeconfig(v.Scene)}
	v.provisioner = launch(v.Scene, exec.Command(provisioner, flags...))
	launch(v.Scene, exec.Command(resizer, flags...))
	awaitLog(v.Scene, v.provisioner, "Started provisioner controller")

	v.Create("csidriver/$NS.example", "spec: {attachRequired: true}")
	v.Create("sc/$NS", "provisioner: $NS.example, volumeBindingMode: WaitForFirstConsumer, allowVolumeExpansion: true")
	v.Create("quota/storage", "spec: {hard: {persistentvolumeclaims: 10, requests.storage: 10Gi}}")
	v.Await("quota/storage", storageUsed, "0 0")
	for _, node := range []string{"a", "b"} {
		v.AddStorageNode(node)
		v.cordon(node, true)
	}
	return v
}

func (v *volumeSet) live() {
	v.provisionLate()
	v.attachTo("a")
	v.expand()
	v.move("a", "b")
	v.deleteFrom("b")
	expectStockRights(v.Scene)
}

// meanwhile takes a step that needs no manager. If the scenario kills the manager, it is dead for that step,
// and its successor has to find out what has happened.
func (v *volumeSet) meanwhile(step func()) {
	v.T.Helper()
	if !v.killsManager {
		step()
		return
	}
	v.manager.Kill()
	step()
	v.manager, _ = scene.Manage(v.T, v.Cluster)
}

func (v *volumeSet) cordon(node string, cordoned bool) {
	v.T.Helper()
	v.Patch("node/$NS-"+node, fmt.Sprintf("spec: {unschedulable: %t}", cordoned))
}

// driverHoldsEach is a check that the driver has the set's volumes at one size, and no others.
func (v *volumeSet) driverHoldsEach(size string) func() error {
	want := sizes{}
	for _, volume := range v.volumes {
		want[volume.handle] = size
	}
	return v.driver.holds(want)
}

func (v *volumeSet) provisionLate() {
	v.AddWorkload("sts/web", len(claims), scene.PodBody{Node: "-"}, `podManagementPolicy: Parallel,
		persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete},
		volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]`)
	v.AwaitEach("pvc", "", scene.Phase, "Pending", "Pending")
	v.AwaitValue("the pods", "web-0 web-1", v.PodNames("web"))
	lab.Stays(v.T, lab.Quiet, "nothing is provisioned while no node can take the pods", v.driver.holds(nil))

	// The provisioner is paused so that its turn comes at a known point: after the manager has handed it the PVCs.
	v.provisioner.Signal(syscall.SIGSTOP)
	v.cordon("a", false)
	handedOver := scene.Annotation("volume.kubernetes.io/selected-node") + " " + scene.Annotation("volume.kubernetes.io/storage-provisioner")
	for _, claim := range claims {
		v.Await("pvc/"+claim, handedOver, "$NS-a $NS.example")
	}
	v.meanwhile(func() {
		v.provisioner.Signal(syscall.SIGCONT)
		v.AwaitEach("pv", "", "{.spec.claimRef.name}", claims...)
	})

	for _, claim := range claims {
		uid := v.Read("pvc/"+claim, scene.UID)
		pv := "pvc-" + uid
		v.Await("pvc/"+claim, scene.Binding, "Bound "+pv)
		v.Await("pv/"+pv, scene.Holder, "Bound "+claim+" "+uid)
		v.volumes = append(v.volumes, volume{pv: pv, handle: v.Read("pv/"+pv, "{.spec.csi.volumeHandle}")})
	}
	lab.Must(v.T, v.driverHoldsEach("1Gi")())
}

func (v *volumeSet) attachTo(node string) {
	v.awaitAttachments(node)
	v.Keep("node/$NS-"+node, scene.AttachedVolumes, "")
	v.meanwhile(func() { v.confirmAttach(node) })
	v.mount(node)
	v.Await("sts/web", "{.status.readyReplicas}", "2")
}

func (v *volumeSet) expand() {
	v.meanwhile(func() {
		for _, claim := range claims {
			v.Patch("pvc/"+claim, "spec: {resources: {requests: {storage: 2Gi}}}")
		}
		v.AwaitEach("pv", "", "{.spec.capacity.storage}", "2Gi", "2Gi")
	})
	v.AwaitEach("pvc", "", "{.status.phase} {.status.capacity.storage}", "Bound 2Gi", "Bound 2Gi")
	v.Await("quota/storage", storageUsed, "2 4Gi")
	lab.Must(v.T, v.driverHoldsEach("2Gi")())
}

func (v *volumeSet) move(from, to string) {
	v.meanwhile(func() {
		v.cordon(from, true)
		v.cordon(to, false)
		for _, pod := range v.Pods("web") {
			v.Delete("pod/" + pod.Name)
		}
	})
	v.AwaitEach("pod", "", "{.spec.nodeName}", "$NS-"+to, "$NS-"+to)
	v.detachFrom(from)
	v.attachTo(to)
	lab.Must(v.T, v.driverHoldsEach("2Gi")())
}

// detachFrom starts when no pod on the node uses the volumes any more. Until it ends they may be attached to no other node.
func (v *volumeSet) detachFrom(node string) {
	v.AwaitNodeSeen("$NS-" + node)
	lab.Stays(v.T, lab.Quiet, "mounted volumes stay attached", v.attachmentsAre(node, intact))
	v.meanwhile(func() { v.Unmount(node) })
	v.Eventually("unmounted volumes are being detached", v.attachmentsAre(node, terminating))
	lab.Stays(v.T, lab.Quiet, "everything waits for the attacher", lab.All(v.attachmentsAre(node, terminating), v.driverHoldsEach("2Gi")))
	v.meanwhile(func() { v.confirmDetach(node) })
	v.Await("node/$NS-"+node, scene.AttachedVolumes, "")
}

func (v *volumeSet) deleteFrom(node string) {
	v.meanwhile(func() { v.Delete("sts/web") })
	v.AwaitEach("pod", "", "{.metadata.name}")
	v.AwaitEach("pvc", "", "{.metadata.name}")
	v.AwaitEach("pv", "", scene.Phase, "Released", "Released")
	v.detachFrom(node)

	// The provisioner backs off while a volume is attached, for longer each time.
	lab.Within(v.T, lab.Startup, "the driver has deleted the volumes", v.driver.holds(nil))
	v.AwaitEach("pv", "", "{.metadata.name}")
	v.AwaitEach("va", "", "{.metadata.name}")
	v.AwaitEach("node", "", scene.AttachedVolumes, "", "")
	v.Await("quota/storage", storageUsed, "0 0")
}
