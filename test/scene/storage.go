package scene

import (
	"cmp"
	"crypto/sha256"
	"fmt"
)

const (
	// OneDevice is the spec of a ResourceClaim for one device.
	OneDevice = "devices: {requests: [{name: gpu, exactly: {deviceClassName: lab.example}}]}"
	// Binding is a template of a PVC's phase and its PV.
	Binding = "{.status.phase} {.spec.volumeName}"
	// Holder is a template of a PV's phase and its PVC.
	Holder = "{.status.phase} {.spec.claimRef.name} {.spec.claimRef.uid}"
)

// Disk describes a volume or a claim. By default it is 1Gi, ReadWriteOnce, and of a class named after the namespace.
// A volume called x is the object pv/$NS-x, with the handle x of the CSI driver $NS.example.
type Disk struct {
	Size, Modes, Class string // class "-" is unset
	Meta, Spec         string // further YAML fields
}

// Common is the start of a PV's or PVC's body. It leaves the spec open.
func (d Disk) Common() string {
	class := "storageClassName: " + cmp.Or(d.Class, "$NS") + ", "
	if d.Class == "-" {
		class = ""
	}
	return fmt.Sprintf("metadata: {%s}, spec: {%saccessModes: [%s]", d.Meta, class, cmp.Or(d.Modes, "ReadWriteOnce"))
}

// AddPV creates the CSI volume pv/$NS-name.
func (s Scene) AddPV(name string, d Disk) {
	s.T.Helper()
	s.Create("pv/$NS-"+name, fmt.Sprintf("%s, capacity: {storage: %s}, csi: {driver: $NS.example, volumeHandle: %q}, %s}", d.Common(),
		cmp.Or(d.Size, "1Gi"), name, d.Spec))
}

// AddAvailablePV creates a volume and waits until the manager has seen it.
func (s Scene) AddAvailablePV(name string, d Disk) {
	s.T.Helper()
	s.AddPV(name, d)
	s.Await("pv/$NS-"+name, Phase, "Available")
}

// AddPVC creates a PVC.
func (s Scene) AddPVC(name string, d Disk) {
	s.T.Helper()
	s.Create("pvc/"+name, fmt.Sprintf("%s, resources: {requests: {storage: %s}}, %s}", d.Common(), cmp.Or(d.Size, "1Gi"), d.Spec))
}

// AddBoundPVC creates a volume and a claim of the same name and waits until they are bound.
func (s Scene) AddBoundPVC(name string, d Disk) {
	s.T.Helper()
	s.AddAvailablePV(name, d)
	s.AddPVC(name, Disk{Size: d.Size, Modes: d.Modes, Class: d.Class, Spec: "volumeName: $NS-" + name})
	s.Await("pvc/"+name, Binding, "Bound $NS-"+name)
}

// Provisioned is a volume as an external provisioner makes it for a claim.
func (s Scene) Provisioned(claim string) Disk {
	return Disk{Meta: "annotations: {pv.kubernetes.io/provisioned-by: $NS.example}",
		Spec: fmt.Sprintf("persistentVolumeReclaimPolicy: Delete, claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, namespace: $NS, name: %s, uid: %s}", claim, s.Read("pvc/"+claim, UID))}
}

// Mounts is the part of a pod's spec that uses a PVC.
func Mounts(claim string) string {
	return "volumes: [{name: data, persistentVolumeClaim: {claimName: " + claim + "}}]"
}

// AddStorageNode adds the node $NS-name, whose kubelet leaves attaching to the manager.
func (s Scene) AddStorageNode(name string) {
	s.T.Helper()
	s.Nodes.Add(s.NS+"-"+name, nil)
	s.Patch("node/$NS-"+name, `metadata: {annotations: {volumes.kubernetes.io/controller-managed-attach-detach: "true"}}`)
}

// Attachment names the VolumeAttachment that the kubelet will look for.
func (s Scene) Attachment(volume, node string) string {
	return fmt.Sprintf("va/csi-%x", sha256.Sum256([]byte(s.Expand(volume+"$NS.example$NS-"+node))))
}

// AttachedVolumes is a template of the volumes that a Node reports as attached.
const AttachedVolumes = "{.status.volumesAttached[*].name}"

// UniqueName is what a Node's status calls a volume of AddPV.
func UniqueName(volume string) string { return "kubernetes.io/csi/$NS.example^" + volume }

// Attach plays the CSI attacher, then the kubelet that mounts the volume.
func (s Scene) Attach(volume, node string) {
	s.T.Helper()
	s.Await(s.Attachment(volume, node), "{.spec.attacher} {.spec.nodeName} {.spec.source.persistentVolumeName}",
		"$NS.example $NS-"+node+" $NS-"+volume)
	s.Patch(s.Attachment(volume, node), "status: {attached: true}", "status")
	s.Await("node/$NS-"+node, AttachedVolumes, UniqueName(volume))
	s.Patch("node/$NS-"+node, fmt.Sprintf("status: {volumesInUse: [%q]}", UniqueName(volume)), "status")
	s.AwaitNodeSeen("$NS-" + node)
}

// Unmount plays the kubelet that unmounts every volume of a node of AddStorageNode.
func (s Scene) Unmount(node string) {
	s.T.Helper()
	s.Patch("node/$NS-"+node, "status: {volumesInUse: null}", "status")
}
