package legacytoken

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// noteSecrets adds the name of every Secret that a pod refers to.
func noteSecrets(spec *corev1.PodSpec, used map[string]bool) {
	for _, ref := range spec.ImagePullSecrets {
		used[ref.Name] = true
	}
	containers := slices.Concat(spec.InitContainers, spec.Containers)
	for _, c := range spec.EphemeralContainers {
		containers = append(containers, corev1.Container(c.EphemeralContainerCommon))
	}
	for _, c := range containers {
		for _, source := range c.EnvFrom {
			if source.SecretRef != nil {
				used[source.SecretRef.Name] = true
			}
		}
		for _, variable := range c.Env {
			if variable.ValueFrom != nil && variable.ValueFrom.SecretKeyRef != nil {
				used[variable.ValueFrom.SecretKeyRef.Name] = true
			}
		}
	}
	for _, v := range spec.Volumes {
		if ref := secretOf(&v.VolumeSource); ref != nil {
			used[ref.Name] = true
		}
		if v.Projected == nil {
			continue
		}
		for _, source := range v.Projected.Sources {
			if source.Secret != nil {
				used[source.Secret.Name] = true
			}
		}
	}
}

func secretOf(v *corev1.VolumeSource) *corev1.LocalObjectReference {
	switch {
	case v.Secret != nil:
		return &corev1.LocalObjectReference{Name: v.Secret.SecretName}
	case v.AzureFile != nil:
		return &corev1.LocalObjectReference{Name: v.AzureFile.SecretName}
	case v.CSI != nil:
		return v.CSI.NodePublishSecretRef
	case v.CephFS != nil:
		return v.CephFS.SecretRef
	case v.Cinder != nil:
		return v.Cinder.SecretRef
	case v.FlexVolume != nil:
		return v.FlexVolume.SecretRef
	case v.ISCSI != nil:
		return v.ISCSI.SecretRef
	case v.RBD != nil:
		return v.RBD.SecretRef
	case v.ScaleIO != nil:
		return v.ScaleIO.SecretRef
	case v.StorageOS != nil:
		return v.StorageOS.SecretRef
	}
	return nil
}
