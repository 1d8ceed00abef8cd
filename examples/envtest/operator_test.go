package operator

import (
	"context"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/minikcm/minikcm"
)

func TestSite(t *testing.T) {
	ctrl.SetLogger(klog.Background().V(1))
	env := &envtest.Environment{CRDDirectoryPaths: []string{"crd.yaml"}, ControlPlaneStartTimeout: 2 * time.Minute}
	config, err := env.Start()
	must(t, err)
	t.Cleanup(func() { must(t, env.Stop()) })

	// These lines are all that minikcm adds to an envtest suite.
	controllers, err := minikcm.Start(t.Context(), config, minikcm.Loops("deployment", "replicaset", "serviceaccount"), minikcm.SimulatedNode())
	must(t, err)
	t.Cleanup(func() { must(t, controllers.Stop()) })

	operator, err := ctrl.NewManager(config, ctrl.Options{Metrics: metrics.Options{BindAddress: "0"}})
	must(t, err)
	must(t, Setup(operator))
	ended := make(chan error)
	go func() { ended <- operator.Start(t.Context()) }()
	t.Cleanup(func() { must(t, <-ended) })
	c, err := client.New(config, client.Options{Scheme: operator.GetScheme()})
	must(t, err)

	launch := func(t *testing.T) (*corev1.Namespace, *Site) {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
		must(t, c.Create(t.Context(), namespace))
		must(t, controllers.WaitForNamespace(t.Context(), namespace.Name))
		site := &Site{ObjectMeta: metav1.ObjectMeta{Namespace: namespace.Name, Name: "blog"}, Spec: SiteSpec{Image: "blog:1", Replicas: 2}}
		must(t, c.Create(t.Context(), site))
		eventually(t, "the site has two available pods", func(ctx context.Context) (bool, error) {
			err := c.Get(ctx, client.ObjectKeyFromObject(site), site)
			return site.Status.Available == 2, err
		})
		return namespace, site
	}

	t.Run("its deletion cascades to the pods", func(t *testing.T) {
		namespace, site := launch(t)
		must(t, c.Delete(t.Context(), site))
		for _, list := range []client.ObjectList{&appsv1.DeploymentList{}, &appsv1.ReplicaSetList{}, &corev1.PodList{}} {
			eventually(t, "the site's dependents are gone", func(ctx context.Context) (bool, error) {
				err := c.List(ctx, list, client.InNamespace(namespace.Name))
				return meta.LenList(list) == 0, err
			})
		}
	})

	t.Run("its namespace ends", func(t *testing.T) {
		namespace, _ := launch(t)
		must(t, c.Delete(t.Context(), namespace))
		eventually(t, "the namespace is gone", func(ctx context.Context) (bool, error) {
			err := c.Get(ctx, client.ObjectKeyFromObject(namespace), namespace)
			return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
		})
	})
}

func eventually(t *testing.T, what string, holds wait.ConditionWithContextFunc) {
	t.Helper()
	if err := wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, holds); err != nil {
		t.Fatalf("waiting until %s: %v", what, err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
