package scenarios

import (
	"context"
	"errors"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/test/cloud/rig"
	"github.com/minikcm/minikcm/test/lab"
)

// A host acts on every node and Service, so scenarios cannot share a cluster at one time. They take turns on a few.
const mostClusters = 6

var (
	turns   = make(chan struct{}, mostClusters)
	idle    = make(chan *lab.Cluster, mostClusters)
	booting sync.Mutex
)

// borrowCluster gives t a cluster with no nodes, Services or events, until t ends.
func borrowCluster(t *testing.T) *lab.Cluster {
	turns <- struct{}{}
	t.Cleanup(func() { <-turns })
	c := idleOrNew()
	t.Cleanup(func() {
		if err := lab.Poll(lab.Patience, func() error { return empty(c) }); err != nil {
			t.Errorf("emptying the cluster: %v", err)
			c.Stop()
			return
		}
		idle <- c
	})
	return c
}

// idleOrNew starts clusters one at a time, so as not to starve the scenarios that are under way.
func idleOrNew() *lab.Cluster {
	booting.Lock()
	defer booting.Unlock()
	select {
	case c := <-idle:
		return c
	default:
		return rig.StartCluster()
	}
}

func stopClusters() {
	close(idle)
	for c := range idle {
		c.Stop()
	}
}

func empty(c *lab.Cluster) error {
	ctx, all, now := context.Background(), metav1.ListOptions{}, metav1.DeleteOptions{}
	core, leases := c.Client.CoreV1(), c.Client.CoordinationV1()
	services := core.Services(metav1.NamespaceDefault)
	ours := metav1.ListOptions{FieldSelector: "metadata.name!=kubernetes"}
	left, err := services.List(ctx, ours)
	if err != nil {
		return err
	}
	for _, service := range left.Items {
		_, unpinned := services.Patch(ctx, service.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
		err = errors.Join(err, unpinned, services.Delete(ctx, service.Name, now))
	}
	return errors.Join(err,
		core.Nodes().DeleteCollection(ctx, now, all),
		core.Events(metav1.NamespaceDefault).DeleteCollection(ctx, now, all),
		leases.Leases(corev1.NamespaceNodeLease).DeleteCollection(ctx, now, all),
		leases.Leases(metav1.NamespaceSystem).DeleteCollection(ctx, now, metav1.ListOptions{FieldSelector: "metadata.name=" + leaseName}),
	)
}
