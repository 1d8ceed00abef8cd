package cluster

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"time"
)

const (
	phase   = "{.status.phase}"
	binding = "{.status.phase} {.spec.volumeName}"
	holder  = "{.status.phase} {.spec.claimRef.name} {.spec.claimRef.uid}"
)

// disk describes a volume or a claim. By default it is 1Gi, ReadWriteOnce, and of a class named after the namespace.
// A volume called x is the object pv/$NS-x, with the handle x of the CSI driver $NS.example.
type disk struct {
	size, modes, class string // class "-" is unset
	meta, spec         string // further YAML fields
}

func (d disk) common() string {
	class := "storageClassName: " + cmp.Or(d.class, "$NS") + ", "
	if d.class == "-" {
		class = ""
	}
	return fmt.Sprintf("metadata: {%s}, spec: {%saccessModes: [%s]", d.meta, class, cmp.Or(d.modes, "ReadWriteOnce"))
}

func (s stage) volume(name string, d disk) {
	s.t.Helper()
	s.create("pv/$NS-"+name, fmt.Sprintf("%s, capacity: {storage: %s}, csi: {driver: $NS.example, volumeHandle: %q}, %s}", d.common(), cmp.Or(d.size, "1Gi"), name, d.spec))
}

// available creates a volume and waits until the manager has seen it.
func (s stage) available(name string, d disk) {
	s.t.Helper()
	s.volume(name, d)
	s.await("pv/$NS-"+name, phase, "Available")
}

func (s stage) claim(name string, d disk) {
	s.t.Helper()
	s.create("pvc/"+name, fmt.Sprintf("%s, resources: {requests: {storage: %s}}, %s}", d.common(), cmp.Or(d.size, "1Gi"), d.spec))
}

// bound creates a volume and a claim of the same name and waits until they are bound.
func (s stage) bound(name string, d disk) {
	s.t.Helper()
	s.available(name, d)
	s.claim(name, disk{size: d.size, modes: d.modes, class: d.class, spec: "volumeName: $NS-" + name})
	s.await("pvc/"+name, binding, "Bound $NS-"+name)
}

// provisioned is a volume as an external provisioner makes it for a claim.
func (s stage) provisioned(claim string) disk {
	return disk{meta: "annotations: {pv.kubernetes.io/provisioned-by: $NS.example}",
		spec: fmt.Sprintf("persistentVolumeReclaimPolicy: Delete, claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, namespace: $NS, name: %s, uid: %s}", claim, s.read("pvc/"+claim, uid))}
}

func mounts(claim string) string {
	return "volumes: [{name: data, persistentVolumeClaim: {claimName: " + claim + "}}]"
}

// storageNode adds the node $NS-name, whose kubelet leaves attaching to the manager.
func (s stage) storageNode(name string) {
	s.t.Helper()
	s.Nodes.Add(s.ns+"-"+name, nil)
	s.patch("node/$NS-"+name, `metadata: {annotations: {volumes.kubernetes.io/controller-managed-attach-detach: "true"}}`)
}

// attachment names the VolumeAttachment that the kubelet will look for.
func (s stage) attachment(volume, node string) string {
	return fmt.Sprintf("va/csi-%x", sha256.Sum256([]byte(s.expand(volume+"$NS.example$NS-"+node))))
}

const attachedVolumes = "{.status.volumesAttached[*].name}"

func uniqueName(volume string) string { return "kubernetes.io/csi/$NS.example^" + volume }

// attach plays the CSI attacher, then the kubelet that mounts the volume.
func (s stage) attach(volume, node string) {
	s.t.Helper()
	s.await(s.attachment(volume, node), "{.spec.attacher} {.spec.nodeName} {.spec.source.persistentVolumeName}", "$NS.example $NS-"+node+" $NS-"+volume)
	s.patch(s.attachment(volume, node), "status: {attached: true}", "status")
	s.await("node/$NS-"+node, attachedVolumes, uniqueName(volume))
	s.patch("node/$NS-"+node, fmt.Sprintf("status: {volumesInUse: [%q]}", uniqueName(volume)), "status")
	time.Sleep(time.Second) // Nothing shows when the manager has seen the mount.
}

func (s stage) unmount(node string) {
	s.t.Helper()
	s.patch("node/$NS-"+node, "status: {volumesInUse: null}", "status")
}
