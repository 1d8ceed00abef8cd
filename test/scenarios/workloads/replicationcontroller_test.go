package workloads

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestReplicationControllerServesBehindANodePortService(t *testing.T) {
	c, ns := lab.Shared(t)
	manifest := `
apiVersion: v1
kind: Service
metadata: {name: rules}
spec: {type: NodePort, selector: {app: rules}, ports: [{port: 7000, targetPort: 9090}]}
---
apiVersion: v1
kind: ReplicationController
metadata: {name: rules}
spec:
  template:
    metadata: {labels: {app: rules}}
    spec:
      containers:
      - name: server
        image: rules
        ports: [{containerPort: 9090}]
        env: [{name: HOME_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}]
`
	c.Apply(t, ns, manifest)
	rc := scene.Lookup(t, c, ns, "replicationcontrollers", "rules")
	serving := func(n int32) func() error {
		return lab.All(controls(t, c, rc, int(n)), func() error {
			now := scene.Read[corev1.ReplicationController](t, rc)
			s := now.Status
			return lab.Want(s.ObservedGeneration == now.Generation && s.Replicas == n && s.FullyLabeledReplicas == n && s.ReadyReplicas == n && s.AvailableReplicas == n, "%+v", s)
		}, func() error {
			var want []string
			for _, p := range scene.ListPods(t, c, ns, "") {
				want = append(want, p.Status.PodIP+":9090")
			}
			return scene.HasEndpoints(t, c, ns, "rules", want...)()
		})
	}
	lab.Eventually(t, "one pod serves", serving(1))
	pod := scene.ListPods(t, c, ns, "")[0]
	if owner := metav1.GetControllerOf(&pod); owner.APIVersion != "v1" || owner.Kind != "ReplicationController" {
		t.Errorf("the pod's controller is %+v", owner)
	}
	if env := pod.Spec.Containers[0].Env; len(env) != 1 || env[0].ValueFrom == nil || env[0].ValueFrom.FieldRef.FieldPath != "metadata.namespace" {
		t.Errorf("the pod's environment is %+v", env)
	}

	c.Do(t, ns, "scale", "rc/rules", "--replicas=3")
	lab.Eventually(t, "three pods serve", serving(3))
	c.Do(t, ns, "delete", "pod", pod.Name)
	lab.Eventually(t, "the deleted pod is replaced", serving(3))

	endpoints := scene.Lookup(t, c, ns, "endpoints", "rules")
	c.Do(t, ns, "delete", "rc/rules", "service/rules")
	lab.Eventually(t, "nothing is left", lab.All(controls(t, c, rc, 0), endpoints.Gone))
}
