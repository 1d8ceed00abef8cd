package operator

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

var deployments = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}

const web = `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {
	"replicas": 3, "minReadySeconds": 600, "progressDeadlineSeconds": 7200, "selector": {"matchLabels": {"app": "web"}},
	"template": {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "web", "image": "web:1"}]}}}}`

// Deploy creates the Deployment web, whose three pods count as available after ten minutes.
func Deploy(ctx context.Context, client dynamic.Interface) error {
	var deployment unstructured.Unstructured
	if err := deployment.UnmarshalJSON([]byte(web)); err != nil {
		return err
	}
	_, err := client.Resource(deployments).Namespace("default").Create(ctx, &deployment, metav1.CreateOptions{})
	return err
}

// Count reads a number, such as readyReplicas, from that Deployment's status.
func Count(ctx context.Context, client dynamic.Interface, field string) (int64, error) {
	deployment, err := client.Resource(deployments).Namespace("default").Get(ctx, "web", metav1.GetOptions{})
	if err != nil {
		return 0, err
	}
	count, _, err := unstructured.NestedInt64(deployment.Object, "status", field)
	return count, err
}
