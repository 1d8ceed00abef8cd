package deletion

import (
	"fmt"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// collectorAtWork returns once the collector has dealt with a ConfigMap owned by a deleted Secret.
func collectorAtWork(t *testing.T, c *lab.Cluster, ns string) {
	t.Helper()
	owner := scene.Named(t, c, ns, "v1", "Secret", "control")
	dependent := scene.ConfigMap(t, c, ns, "control", scene.OwnedBy(owner.Ref()))
	owner.Delete(t, scene.Background)
	lab.Within(t, 2*lab.Patience, "the collector is at work", dependent.Gone)
}

func TestGarbageCollectorCascadesOnceTheLastOwnerIsGone(t *testing.T) {
	c, ns := lab.Shared(t)
	first, second := scene.ConfigMap(t, c, ns, "first"), scene.Named(t, c, ns, "v1", "Secret", "second")
	child := scene.Named(t, c, ns, "v1", "ServiceAccount", "child", scene.OwnedBy(first.Ref(), second.Ref()))
	grandchild := scene.NewPod(t, c, ns, "grandchild", "web", scene.SlowToStop+", "+scene.OwnedBy(child.Ref()), "nodeName: node-0")
	first.Delete(t, scene.Background)
	lab.Eventually(t, "only the dead reference is removed", lab.All(scene.HasOwners(t, child, second), child.Intact, grandchild.Intact))
	second.Delete(t, scene.Background)
	lab.Eventually(t, "the child is gone and its pod is asked to stop", lab.All(child.Gone, grandchild.Terminating))
	lab.Stays(t, time.Second, "the pod has its grace period", grandchild.Terminating)
}

func TestGarbageCollectorDeletesBlockingDependentsBeforeAForegroundOwner(t *testing.T) {
	c, ns := lab.Shared(t)
	owner, other := scene.ConfigMap(t, c, ns, "owner"), scene.ConfigMap(t, c, ns, "other")
	child := scene.ConfigMap(t, c, ns, "child", scene.OwnedBy(owner.Ref(scene.Blocking)))
	grandchild := scene.ConfigMap(t, c, ns, "grandchild", scene.Pinned, scene.OwnedBy(child.Ref(scene.Blocking)))
	loose := scene.ConfigMap(t, c, ns, "loose", scene.Pinned, scene.OwnedBy(owner.Ref()))
	shared := scene.ConfigMap(t, c, ns, "shared", scene.OwnedBy(owner.Ref(scene.Blocking), other.Ref()))
	collectorAtWork(t, c, ns)
	owner.Delete(t, scene.Foreground)
	waiting := lab.All(owner.Terminating, child.Terminating, grandchild.Terminating, loose.Terminating)
	lab.Eventually(t, "the deletion reaches the bottom", waiting)
	lab.Stays(t, lab.Quiet, "each owner waits", waiting)
	grandchild.Unpin(t)
	lab.Eventually(t, "the owner goes without waiting for the rest",
		lab.All(owner.Gone, child.Gone, loose.Terminating, shared.Intact, scene.HasOwners(t, shared, other)))
}

func TestGarbageCollectorOrphansDependentsOnRequest(t *testing.T) {
	c, ns := lab.Shared(t)
	owner, other := scene.ConfigMap(t, c, ns, "owner"), scene.ConfigMap(t, c, ns, "other")
	only := scene.ConfigMap(t, c, ns, "only", scene.OwnedBy(owner.Ref(scene.Blocking)))
	shared := scene.ConfigMap(t, c, ns, "shared", scene.OwnedBy(other.Ref(), owner.Ref()))
	grandchild := scene.ConfigMap(t, c, ns, "grandchild", scene.OwnedBy(only.Ref()))
	collectorAtWork(t, c, ns)
	owner.Delete(t, scene.Orphan)
	lab.Eventually(t, "the owner is gone", owner.Gone)
	lab.Stays(t, 2*time.Second, "the dependents have lost that one reference",
		lab.All(only.Intact, scene.HasOwners(t, only), scene.HasOwners(t, shared, other), scene.HasOwners(t, grandchild, only)))
}

func TestGarbageCollectorIsNotBlockedByACycle(t *testing.T) {
	c, ns := lab.Shared(t)
	a := scene.ConfigMap(t, c, ns, "a")
	b := scene.ConfigMap(t, c, ns, "b", scene.OwnedBy(a.Ref(scene.Blocking)))
	z := scene.ConfigMap(t, c, ns, "z", scene.OwnedBy(b.Ref(scene.Blocking)))
	a.Patch(t, "metadata: {%s}", scene.OwnedBy(z.Ref(scene.Blocking)))
	collectorAtWork(t, c, ns)
	lab.Stays(t, time.Second, "a cycle is not garbage", lab.All(a.Intact, b.Intact, z.Intact))
	a.Delete(t, scene.Foreground)
	lab.Eventually(t, "the whole cycle is gone", lab.All(a.Gone, b.Gone, z.Gone))
}

func TestGarbageCollectorKeepsToTheScopeOfAReference(t *testing.T) {
	c, ns := lab.Shared(t)
	const rbac = "rbac.authorization.k8s.io/v1"
	owner := scene.ConfigMap(t, c, ns, "owner")
	child := scene.ConfigMap(t, c, ns, "child", scene.OwnedBy(owner.Ref()))
	global := scene.Named(t, c, "", rbac, "ClusterRole", ns+"-dependent", scene.OwnedBy(owner.Ref()))
	collectorAtWork(t, c, ns)
	copied := scene.ConfigMap(t, c, c.Namespace(t), "child", scene.OwnedBy(owner.Ref()))
	lab.Eventually(t, "the copy in another namespace counts as ownerless",
		lab.All(copied.Gone, scene.HasEvent(t, c, copied, "OwnerRefInvalidNamespace")))
	lab.Stays(t, 2*time.Second, "the real dependent is safe", lab.All(owner.Intact, child.Intact))

	globalOwner := scene.Named(t, c, "", rbac, "ClusterRole", ns+"-owner")
	local := scene.ConfigMap(t, c, ns, "local", scene.OwnedBy(globalOwner.Ref()))
	owner.Delete(t, scene.Background)
	lab.Eventually(t, "the real dependent is collected", child.Gone)
	lab.Stays(t, 2*time.Second, "a cluster-scoped owner counts, a namespaced owner of a cluster-scoped object does not",
		lab.All(local.Intact, global.Intact))
	globalOwner.Delete(t, scene.Background)
	lab.Eventually(t, "the dependent of the cluster-scoped owner is collected", local.Gone)
}

func TestGarbageCollectorFinishesASecondForegroundDeletion(t *testing.T) {
	c, ns := lab.Shared(t)
	owner := scene.ConfigMap(t, c, ns, "owner", scene.Pinned)
	for range 2 {
		owner.Delete(t, scene.Foreground)
		lab.Eventually(t, "only the other finalizer is left", func() error {
			finalizers := scene.Read[metav1.PartialObjectMetadata](t, owner).Finalizers
			return lab.Want(slices.Equal(finalizers, []string{"example.com/pin"}), "%q", finalizers)
		})
	}
}

func TestGarbageCollectorHandlesCustomResources(t *testing.T) {
	c, ns := lab.Shared(t)
	group := ns + ".example.com"
	scene.NewCRD(t, c, group, "Widget")
	root := scene.ConfigMap(t, c, ns, "root")
	widget := scene.Named(t, c, ns, group+"/v1", "Widget", "middle", scene.OwnedBy(root.Ref()))
	leaf := scene.Named(t, c, ns, "v1", "Secret", "leaf", scene.OwnedBy(widget.Ref()))
	lab.Stays(t, 2*time.Second, "owned objects are kept", lab.All(widget.Intact, leaf.Intact))
	root.Delete(t, scene.Background)
	lab.Within(t, 2*lab.Patience, "the custom resource and its dependent are gone", lab.All(widget.Gone, leaf.Gone))
}

// A new kind is noticed when it appears, not at the next poll of discovery.
func TestGarbageCollectorNoticesANewKindWithinSeconds(t *testing.T) {
	lab.BeyondUpstream(t)
	c, ns := lab.Shared(t)
	for i := range 3 {
		group := fmt.Sprintf("%s-%d.example.com", ns, i)
		scene.NewCRD(t, c, group, "Widget")
		owner := scene.ConfigMap(t, c, ns, "owner")
		widget := scene.Named(t, c, ns, group+"/v1", "Widget", "dependent", scene.OwnedBy(owner.Ref()))
		owner.Delete(t, scene.Background)
		lab.Within(t, 10*time.Second, "the custom resource is collected", widget.Gone)
	}
}

func TestGarbageCollectorOnAStaleCache(t *testing.T) {
	c := scene.Private(t)
	proxy := c.NewProxy()
	_, ns := scene.Manage(t, c, proxy.Flag())
	collectorAtWork(t, c, ns)

	t.Run("keeps a dependent whose owner it has not seen yet", func(t *testing.T) {
		resume := scene.Stall(t, proxy, "secrets")
		owner := scene.Named(t, c, ns, "v1", "Secret", "unseen")
		dependent := scene.ConfigMap(t, c, ns, "unseen", scene.OwnedBy(owner.Ref()))
		lab.Stays(t, lab.Quiet, "the dependent is kept", dependent.Intact)
		resume()
		owner.Delete(t, scene.Background)
		lab.Eventually(t, "the dependent follows its owner", dependent.Gone)
	})

	// The owner's finalizer is removed only once every dependent that exists has been dealt with.
	t.Run("orphans a dependent it has not seen yet", func(t *testing.T) {
		lab.BeyondUpstream(t)
		owner := scene.Named(t, c, ns, "v1", "Secret", "orphaning")
		resume := scene.Stall(t, proxy, "configmaps")
		dependent := scene.ConfigMap(t, c, ns, "orphaned", scene.OwnedBy(owner.Ref()))
		owner.Delete(t, scene.Orphan)
		_ = lab.Poll(lab.Quiet, owner.Gone) // It may finish on the stale cache, or wait.
		resume()
		lab.Eventually(t, "the owner is gone", owner.Gone)
		lab.Stays(t, lab.Quiet, "the dependent survives", dependent.Intact)
		lab.Eventually(t, "it has no owner", scene.HasOwners(t, dependent))
	})

	// As above, for foreground deletion.
	t.Run("waits for a blocking dependent it has not seen yet", func(t *testing.T) {
		lab.BeyondUpstream(t)
		owner := scene.Named(t, c, ns, "v1", "Secret", "waiting")
		resume := scene.Stall(t, proxy, "configmaps")
		dependent := scene.ConfigMap(t, c, ns, "blocker", scene.Pinned, scene.OwnedBy(owner.Ref(scene.Blocking)))
		owner.Delete(t, scene.Foreground)
		lab.Stays(t, lab.Quiet, "the owner waits", owner.Terminating)
		resume()
		lab.Eventually(t, "the dependent is deleted first", lab.All(dependent.Terminating, owner.Terminating))
		dependent.Unpin(t)
		lab.Eventually(t, "the owner is gone", owner.Gone)
	})
}

func TestGarbageCollectorAtStart(t *testing.T) {
	c := scene.Private(t)
	const ns = "default"

	t.Run("catches up with deletions made while it was down", func(t *testing.T) {
		var owners, dependents []scene.Object
		for i, policy := range []metav1.DeletionPropagation{scene.Background, scene.Foreground, scene.Orphan} {
			owner := scene.ConfigMap(t, c, ns, fmt.Sprint("owner-", i))
			owners, dependents = append(owners, owner), append(dependents,
				scene.Named(t, c, ns, "v1", "Secret", owner.GetName(), scene.OwnedBy(owner.Ref(scene.Blocking))))
			owner.Delete(t, policy)
		}
		namesake := scene.ConfigMap(t, c, ns, "owner-0")
		scene.Manage(t, c)
		lab.Eventually(t, "each deletion is carried out", lab.All(dependents[0].Gone, dependents[1].Gone, owners[1].Gone, owners[2].Gone))
		lab.Stays(t, 2*time.Second, "the orphan and the new owner of an old name remain",
			lab.All(dependents[2].Intact, scene.HasOwners(t, dependents[2]), namesake.Intact))
	})

	t.Run("works around a kind that cannot be listed", func(t *testing.T) {
		crd := scene.NewCRD(t, c, "example.com", "Widget")
		widget := scene.Named(t, c, ns, "example.com/v1", "Widget", "unreadable")
		widget.SetAPIVersion("example.com/v2")
		dependent := scene.ConfigMap(t, c, ns, "of-unreadable", scene.OwnedBy(widget.Ref()))
		scene.MakeUnlistable(t, c, crd)
		scene.Manage(t, c)
		collectorAtWork(t, c, ns)
		lab.Stays(t, lab.Quiet, "an owner that cannot be read is not taken for gone", dependent.Intact)
	})
}
