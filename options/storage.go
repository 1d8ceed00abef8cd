package options

import (
	"fmt"
	"os"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

type recyclerFlags struct{ nfsTemplate, hostPathTemplate string }

func (f *Flags) storageRows() []row {
	binder, attach := &f.loops.Binder, &f.loops.AttachDetach
	return []row{
		{"enable-dynamic-provisioning", "true", boolean.into(&binder.DynamicProvisioning), "Hand claims that no volume fits to their class's provisioner"},
		{"pvclaimbinder-sync-period", "15s", period.into(&binder.SyncPeriod).of(binderLoop),
			"Time between rechecks of claims that wait, and between tries at recycling a volume"},
		{"disable-force-detach-on-timeout", "false", boolean.into(&attach.NoForceDetach), "Never detach a volume that a failed node still has mounted, short of the out-of-service taint"},
		{"pv-recycler-pod-template-filepath-nfs", "", path.into(&f.recycler.nfsTemplate), "Pod that empties an NFS volume, which takes the place of its first volume"},
		{"pv-recycler-minimum-timeout-nfs", "300", count.into(&binder.NFS.MinSeconds), "Fewest seconds that such a pod gets"},
		{"pv-recycler-increment-timeout-nfs", "30", count.into(&binder.NFS.SecondsPerGi), "Seconds that it gets for each GiB"},
		{"pv-recycler-pod-template-filepath-hostpath", "", path.into(&f.recycler.hostPathTemplate), "Pod that empties a hostPath volume"},
		{"pv-recycler-minimum-timeout-hostpath", "60", count.into(&binder.HostPath.MinSeconds), "Fewest seconds that such a pod gets"},
		{"pv-recycler-timeout-increment-hostpath", "30", count.into(&binder.HostPath.SecondsPerGi), "Seconds that it gets for each GiB"},
	}
}

func (f *Flags) resolveRecyclers(*Config) (err error) {
	if !f.runs(binderLoop) {
		return nil
	}
	f.loops.Binder.NFS.Template, err = readPodTemplate("pv-recycler-pod-template-filepath-nfs", f.recycler.nfsTemplate)
	if err != nil {
		return err
	}
	f.loops.Binder.HostPath.Template, err = readPodTemplate("pv-recycler-pod-template-filepath-hostpath", f.recycler.hostPathTemplate)
	return err
}

// readPodTemplate returns nil if no file is named.
func readPodTemplate(flag, file string) (*corev1.Pod, error) {
	if file == "" {
		return nil, nil
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", flag, err)
	}
	template := &corev1.Pod{}
	if err := yaml.Unmarshal(text, template); err != nil {
		return nil, fmt.Errorf("--%s: %s is not a pod: %w", flag, file, err)
	}
	if len(template.Spec.Volumes) == 0 || len(template.Spec.Containers) == 0 {
		return nil, fmt.Errorf("--%s: the pod in %s needs a container and a volume", flag, file)
	}
	return template, nil
}
