package torture

import (
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
	"github.com/minikcm/minikcm/test/torture/witness"
)

// TestUnlistableKind takes Roles away, deletes their owners, and changes the leader twice before they are back.
// The first leader has seen some of the Roles, the second none, and the third knows nothing of the deletions.
func TestUnlistableKind(t *testing.T) {
	t.Parallel()
	r, d := newRig(t), dice(t.Name())
	leader := r.start(lab.Subject(), election...)
	changeLeader := func() {
		leader.Signal(pick(d, syscall.SIGKILL, syscall.SIGTERM))
		leader.Wait(lab.Patience)
		leader = r.start(lab.Subject(), election...)
		lab.Within(t, lab.Startup, "the next manager leads", func() error { return lab.Want(r.leader.Load() == leader.gate, "another leader") })
	}
	tr := r.newTrial(t, &script{})
	seenOrphan, seenBlocker := tr.family("seen-orphan", scene.Orphan), tr.family("seen-blocker", scene.Foreground)
	laterOrphan, laterBlocker := tr.family("later-orphan", scene.Orphan), tr.family("later-blocker", scene.Foreground)
	scene.Named(t, r.Cluster, tr.name, roles, "Role", "stray", scene.OwnedBy("{apiVersion: v1, kind: ConfigMap, name: absent, uid: absent}"))
	tr.await("the collector has seen every Role so far", func(v view) bool { return witness.Find[*rbacv1.Role](v, "stray") == nil })

	r.away.Store(new("roles"))
	leader.proxy.DropConnections()
	unseenOrphan := tr.family("unseen-orphan", scene.Orphan)
	unrelated := family{scene.ConfigMap(t, r.Cluster, tr.name, "unrelated"), scene.Foreground}
	tr.deleteOwners(seenOrphan, seenBlocker, unseenOrphan, unrelated)
	lab.Within(t, *recovery, "the owners with no known Role have gone", lab.All(unseenOrphan.owner.Gone, unrelated.owner.Gone))

	changeLeader()
	tr.deleteOwners(laterOrphan, laterBlocker)

	r.away.Store(nil)
	changeLeader()
	tr.await("the owners and the blocking Roles are gone, and the others are orphans", func(v view) bool {
		owners := witness.All(v, func(m *corev1.ConfigMap) bool { return witness.Terminating(m) })
		owned := witness.All(v, func(role *rbacv1.Role) bool { return len(role.OwnerReferences) > 0 })
		return len(owners)+len(owned) == 0 && len(witness.All[*rbacv1.Role](v)) == 3
	})
	tr.await("the namespace holds no record of it", func(v view) bool { return len(witness.Find[*corev1.Namespace](v, tr.name).Annotations) == 0 })
	r.conclude()
}

const roles = "rbac.authorization.k8s.io/v1"

// A family is a ConfigMap that owns a Role of the same name, and the way in which it is to be deleted.
type family struct {
	owner  scene.Object
	policy metav1.DeletionPropagation
}

func (tr *trial) family(name string, policy metav1.DeletionPropagation) family {
	owner := scene.ConfigMap(tr.t, tr.Cluster, tr.name, name)
	scene.Named(tr.t, tr.Cluster, tr.name, roles, "Role", name, scene.OwnedBy(owner.Ref(scene.Blocking)))
	if policy == scene.Orphan {
		tr.require(func(v view) error {
			return lab.Want(witness.Find[*rbacv1.Role](v, name) != nil, "the orphan %s deleted", name)
		})
	}
	return family{owner, policy}
}

// deleteOwners returns once the leader has decided on each: it has gone, or has been told that it waits.
func (tr *trial) deleteOwners(families ...family) {
	for _, f := range families {
		f.owner.Delete(tr.t, f.policy)
	}
	for _, f := range families {
		waits := scene.HasEvent(tr.t, tr.Cluster, f.owner, "DependentsCannotBeListed")
		lab.Within(tr.t, *recovery, "the collector has dealt with "+f.owner.GetName(), func() error {
			tr.requireNoBreach()
			return lab.Want(f.owner.Gone() == nil || waits() == nil, "neither its end nor a warning")
		})
	}
}
