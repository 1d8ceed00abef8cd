package scene

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/test/lab"
)

// Scale sets a workload's replicas.
func (s Scene) Scale(ref string, replicas int32) {
	s.T.Helper()
	s.Patch(ref, fmt.Sprintf("spec: {replicas: %d}", replicas))
}

// SetImage changes the image of a workload's containers.
func (s Scene) SetImage(object, image string) {
	s.T.Helper()
	s.Do("set", "image", object, "*="+image)
}

// AwaitRollout waits until kubectl calls each workload rolled out.
func (s Scene) AwaitRollout(objects ...string) {
	s.T.Helper()
	for _, o := range objects {
		s.Do("rollout", "status", o, "--timeout=2m")
	}
}

// RollOut rolls out each image in turn.
func (s Scene) RollOut(object string, images ...string) {
	s.T.Helper()
	for _, image := range images {
		s.SetImage(object, image)
		s.AwaitRollout(object)
	}
}

// HoldTerminating keeps a pod terminating once it is deleted, until the returned function is called.
func (s Scene) HoldTerminating(pod string) (letGo func()) {
	set := func(value string) {
		s.Patch("pod/"+pod, fmt.Sprintf(`"metadata":{"annotations":{%q:%s}}`, lab.HoldAnnotation, value))
	}
	set(`"yes"`)
	return func() { set("null") }
}

// AwaitReconcile makes a harmless change to each object's spec and waits until the manager has acted on it.
func (s Scene) AwaitReconcile(objects ...string) {
	s.T.Helper()
	for _, o := range objects {
		if strings.HasPrefix(o, "sts/") && lab.Minor() < 34 { // where a StatefulSet's history limit may be immutable
			s.Patch(o, `"spec":{"ordinals":{"start":0}}`)
			s.Patch(o, `"spec":{"ordinals":null}`)
			continue
		}
		s.Patch(o, fmt.Sprintf(`"spec":{"revisionHistoryLimit":%d}`, 100+time.Now().Unix()%100000))
	}
	for _, o := range objects {
		s.AwaitObserved(o)
	}
}

const (
	// RevisionAnnotation holds the revision of a Deployment or of its ReplicaSet.
	RevisionAnnotation = "deployment.kubernetes.io/revision"
	// ImageSucceeds is the image of a pod that exits at once with status 0.
	ImageSucceeds = "lab/exit:0"
)

// ExpectController requires that owner controls child, and that child blocks its deletion.
func (s Scene) ExpectController(child metav1.Object, kind string, owner metav1.Object) {
	s.T.Helper()
	if ref := metav1.GetControllerOf(child); ref == nil || ref.Kind != kind || ref.UID != owner.GetUID() || !ptr.Deref(ref.BlockOwnerDeletion, false) {
		s.T.Errorf("%s should have %s %s as its controller, with blockOwnerDeletion: %v", child.GetName(), kind, owner.GetName(), ref)
	}
}

// AwaitObserved waits until a workload's observedGeneration has caught up with its generation.
func (s Scene) AwaitObserved(ref string) {
	s.T.Helper()
	s.Eventually("the manager has observed the latest generation of "+ref, func() error {
		observed, latest, _ := strings.Cut(s.Read(ref, "{.status.observedGeneration}/{.metadata.generation}"), "/")
		return Same(observed, latest)
	})
}
