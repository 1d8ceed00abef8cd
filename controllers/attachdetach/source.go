package attachdetach

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/internal/tenant"
	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// A source is one of a pod's volumes, as a PV, which is translated to CSI where a driver has taken over its type.
type source struct {
	*corev1.PersistentVolume
	inline bool // The volume is inline in the pod, so no such PV is stored.
}

var errFlex = errors.New("this controller manager does not attach Flex volumes: use a CSI driver")

// resolve follows one of a pod's volumes to its source, which is empty if there is nothing to attach, or nothing yet.
func (c *controller) resolve(user *pod.Pod, v *corev1.Volume) (source, error) {
	if v.FlexVolume != nil {
		return source{}, errFlex
	}
	name := volume.PVCName(user, v)
	if name == "" {
		translated, err := volume.InlineAsPV(v, user.Namespace)
		return source{translated, true}, err
	}
	pvc, ok := c.pvcs.Get(user.Namespace, name)
	if use := (volume.Use{Ephemeral: v.Ephemeral != nil}); !ok || !use.Allows(user, pvc) {
		return source{}, nil
	}
	bound, ok := c.pvs.Get("", pvc.Spec.VolumeName)
	if !ok || !volume.Bound(bound, pvc) {
		return source{}, nil
	}
	if volume.Unattachable(bound) {
		return source{}, errFlex
	}
	translated, err := volume.AsCSI(bound)
	return source{translated, false}, err
}

// mayRun reports whether a pod has a node, and containers that run there or will.
func mayRun(p *pod.Pod) bool {
	running := func(s pod.ContainerState) bool { return s.Running }
	return p.NodeName != "" && !p.Finished() && (!p.Terminating() || slices.ContainsFunc(p.States, running) || p.EphemeralRunning)
}

// singleWriter reports whether a volume may be attached to one node only.
func singleWriter(spec *corev1.PersistentVolumeSpec) bool {
	modes := spec.AccessModes
	return len(modes) > 0 && !slices.Contains(modes, corev1.ReadWriteMany) && !slices.Contains(modes, corev1.ReadOnlyMany)
}

func (c *controller) warnOfUnsupported(p *loop.Pass, key loop.Key) error {
	user, ok := c.pods.Get(key.Namespace, key.Name)
	if !ok || !mayRun(user) {
		return nil
	}
	if n, ok := c.nodes.Get("", user.NodeName); !ok || !managed(n) {
		return nil
	}
	var problems []string
	for _, v := range volume.Of(user) {
		if _, err := c.resolve(user, &v); err != nil {
			problems = append(problems, fmt.Sprintf("Cannot attach volume %q: %v", v.Name, err))
		}
	}
	if len(problems) > 0 {
		c.pods.Warn(p, user, failedAttach, "%s", tenant.Summary(problems, "; "))
	}
	return nil
}
