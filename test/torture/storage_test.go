package torture

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
	"github.com/minikcm/minikcm/test/torture/witness"
)

// volume and claim take fields as YAML.
func (tr *trial) volume(metadata, spec string) scene.Object {
	return tr.createGlobal(`{apiVersion: v1, kind: PersistentVolume, metadata: {%s}, spec: {storageClassName: $T,
		accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, csi: {driver: $T.example, volumeHandle: disk}, %s}}`, metadata, spec)
}

func (tr *trial) claim(metadata string) scene.Object {
	return tr.create(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {%s}, spec: {storageClassName: $T,
		accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, metadata)
}

func boundClaims(v view) []*corev1.PersistentVolumeClaim {
	return witness.All(v, func(c *corev1.PersistentVolumeClaim) bool { return c.Status.Phase == corev1.ClaimBound })
}

func (tr *trial) awaitVolumes(n int, phase corev1.PersistentVolumePhase) {
	tr.t.Helper()
	tr.await("volumes are "+string(phase), func(v view) bool {
		return len(witness.All(v, func(pv *corev1.PersistentVolume) bool { return pv.Status.Phase == phase })) == n
	})
}

func (tr *trial) boundPair() (claim scene.Object) {
	tr.volume("name: $T", "")
	claim = tr.claim("name: data")
	tr.await("the claim is bound", func(v view) bool { return len(boundClaims(v)) == 1 })
	return claim
}

const mountsData = "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"

// Three claims compete for two volumes. Their names are generated, so that the end is the same whichever win.
func binding(tr *trial) func() {
	tr.volume("generateName: $T-", "")
	tr.awaitVolumes(1, corev1.VolumeAvailable)
	return func() {
		for range 3 {
			tr.claim("generateName: data-")
		}
		tr.volume("generateName: $T-", "")
		tr.await("two claims are bound", func(v view) bool { return len(boundClaims(v)) == 2 })
		tr.awaitVolumes(2, corev1.VolumeBound)
	}
}

// A cache that lags has the provisioner's volume, and not the claim that it was made for.
func provisioning(tr *trial) func() {
	return func() {
		claim := tr.claim("name: data")
		tr.volume("name: $T", "persistentVolumeReclaimPolicy: Delete, claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, namespace: $T, name: data, uid: "+string(claim.GetUID())+"}")
		tr.await("the claim is bound", func(v view) bool { return len(boundClaims(v)) == 1 })
	}
}

// A cache that lags has the claim's deletion, and not the pod that uses it.
func protection(tr *trial) func() {
	claim := tr.boundPair()
	return func() {
		user := scene.NewPod(tr.t, tr.Cluster, tr.name, "user", "v1", "", mountsData+", nodeName: "+sharedNode)
		claim.Delete(tr.t, scene.Background)
		tr.awaitPods(1)
		tr.awaitStill(lull / 3)
		user.Delete(tr.t, scene.Background)
		tr.awaitVolumes(1, corev1.VolumeReleased)
		scene.Lookup(tr.t, tr.Cluster, "", "persistentvolumes", tr.name).Delete(tr.t, scene.Background)
		tr.await("the volume is gone", func(v view) bool { return len(witness.All[*corev1.PersistentVolume](v)) == 0 })
	}
}

// A single-writer volume moves to another node, whose pod wants it while the first still has it.
func attachment(tr *trial) func() {
	a, b := tr.storageNode("a"), tr.storageNode("b")
	tr.boundPair()
	tr.drive(tr.attacher, tr.mounter)
	mountedOn := func(node scene.Object) {
		tr.await("the volume is mounted on "+node.GetName(), func(v view) bool {
			return len(witness.Find[*corev1.Node](v, node.GetName()).Status.VolumesInUse) == 1
		})
	}
	return func() {
		first := scene.NewPod(tr.t, tr.Cluster, tr.name, "first", "v1", "", mountsData+", nodeName: "+a.GetName())
		mountedOn(a)
		scene.NewPod(tr.t, tr.Cluster, tr.name, "second", "v1", "", mountsData+", nodeName: "+b.GetName())
		first.Delete(tr.t, scene.Background)
		mountedOn(b)
	}
}

// A cache that lags shows that the pod has gone, and not that its kubelet has mounted the volume after all.
func lateMount(tr *trial) func() {
	node := tr.storageNode("a").GetName()
	tr.boundPair()
	tr.drive(tr.attacher)
	user := scene.NewPod(tr.t, tr.Cluster, tr.name, "user", "v1", "", mountsData+", nodeName: "+node)
	tr.await("the volume is reported", func(v view) bool { return len(witness.Find[*corev1.Node](v, node).Status.VolumesAttached) == 1 })
	announce := func(mounts ...corev1.UniqueVolumeName) {
		patch := lab.OK(json.Marshal(map[string]map[string][]corev1.UniqueVolumeName{"status": {"volumesInUse": mounts}}))(tr.t)
		lab.OK(tr.Client.CoreV1().Nodes().PatchStatus(tr.t.Context(), node, patch))(tr.t)
	}
	return func() {
		announce(witness.UniqueName(witness.Find[*corev1.PersistentVolume](tr.view(), tr.name)))
		user.ForceDelete(tr.t)
		tr.awaitStill(lull)
		announce()
		tr.await("the volume is detached", func(v view) bool { return len(witness.All[*storagev1.VolumeAttachment](v)) == 0 })
	}
}

func (tr *trial) storageNode(name string) scene.Object {
	node := tr.addNode(name)
	node.Patch(tr.t, `metadata: {annotations: {volumes.kubernetes.io/controller-managed-attach-detach: "true"}}`)
	return node
}

// drive plays some of the storage system's parts, until the trial's test ends. A step that fails is taken again.
// They are slow to act, so that a manager which does not wait for them is seen not to.
func (tr *trial) drive(parts ...func(context.Context, view)) { tr.driveUntil(tr.t.Context(), parts...) }

func (tr *trial) driveUntil(ctx context.Context, parts ...func(context.Context, view)) {
	go func() {
		for tick := time.Tick(300 * time.Millisecond); ctx.Err() == nil; <-tick {
			v := tr.witness.View(tr.name)
			for _, step := range parts {
				step(ctx, v)
			}
		}
	}()
}

// mounter is the kubelets' volume manager.
func (tr *trial) mounter(ctx context.Context, v view) {
	for _, node := range witness.All[*corev1.Node](v) {
		if mounts := mountsOf(v, node); !slices.Equal(mounts, node.Status.VolumesInUse) {
			node = node.DeepCopy()
			node.Status.VolumesInUse = mounts
			_, _ = tr.Client.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
		}
	}
}

func (tr *trial) attacher(ctx context.Context, v view) {
	for _, a := range witness.All[*storagev1.VolumeAttachment](v) {
		tr.attach(ctx, a.DeepCopy())
	}
}

func (tr *trial) attach(ctx context.Context, a *storagev1.VolumeAttachment) {
	attachments := tr.Client.StorageV1().VolumeAttachments()
	switch {
	case witness.Terminating(a):
		a.Finalizers = nil
		_, _ = attachments.Update(ctx, a, metav1.UpdateOptions{})
	case len(a.Finalizers) == 0:
		a.Finalizers = []string{"lab.example/attacher"}
		_, _ = attachments.Update(ctx, a, metav1.UpdateOptions{})
	case !a.Status.Attached:
		a.Status.Attached = true
		_, _ = attachments.UpdateStatus(ctx, a, metav1.UpdateOptions{})
	}
}

func mountsOf(v view, node *corev1.Node) (mounts []corev1.UniqueVolumeName) {
	for _, pv := range witness.All(v, func(pv *corev1.PersistentVolume) bool { return pv.Spec.ClaimRef != nil && pv.Spec.CSI != nil }) {
		name := witness.UniqueName(pv)
		users := pods(v, on(node.Name), witness.Running, func(p *corev1.Pod) bool { return slices.Contains(witness.Claims(p), pv.Spec.ClaimRef.Name) })
		attached := slices.ContainsFunc(node.Status.VolumesAttached, func(a corev1.AttachedVolume) bool { return a.Name == name })
		if len(users) > 0 && (attached || slices.Contains(node.Status.VolumesInUse, name)) {
			mounts = append(mounts, name)
		}
	}
	return mounts
}
