package main

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/util/workqueue"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func chain(policy metav1.DeletionPropagation) func(*trial) {
	return func(x *trial) {
		links := scene.Chain(x.T, x.c, x.ns, x.size)
		top, bottom := links[0], links[len(links)-1]
		x.manage(func() { top.Delete(x.T, policy) }, func() {
			x.await("the top is gone", top.Gone)
			if policy == scene.Background {
				x.await("the bottom is gone", bottom.Gone)
			}
			x.expectLeft(0)
		})
	}
}

func dependents(policy metav1.DeletionPropagation) func(*trial) {
	return func(x *trial) {
		owner := scene.ConfigMap(x.T, x.c, x.ns, "owner")
		x.fill(func() []metav1.OwnerReference { return blockingRef(owner.GetName(), owner.GetUID()) })
		begin := func() { owner.Delete(x.T, policy) }
		if policy == scene.Foreground { // with no manager yet, the owner stays to be explained
			begin()
			begin = func() {}
			x.explain(fmt.Sprint("waits for its dependents: ", x.size), "configmap", owner.GetName())
		}
		x.manage(begin, func() {
			x.await("the owner is gone", owner.Gone)
			switch policy {
			case scene.Background:
				x.await("its dependents are gone", x.noneLeft)
			case scene.Foreground:
				x.expectLeft(0)
			default:
				x.expectLeft(x.size)
			}
		})
		if policy != scene.Orphan {
			x.expectRecorded("configmap/" + x.ns + "/owner")
		}
	}
}

// absentOwners is what a restore from a backup leaves: each object's owner has another UID now.
func absentOwners(x *trial) {
	x.fill(func() []metav1.OwnerReference { return blockingRef("absent", uuid.NewUUID()) })
	x.manage(func() {}, func() { x.await("the dependents are gone", x.noneLeft) })
}

func fullNamespace(x *trial) {
	x.fill(func() []metav1.OwnerReference { return nil })
	space := scene.Lookup(x.T, x.c, "", "namespaces", x.ns)
	x.manage(func() { space.Delete(x.T, scene.Background) }, func() {
		x.await("the namespace is gone", space.Gone)
		x.expectLeft(0)
	})
	x.expectRecorded("namespace/" + x.ns)
}

func blockingRef(name string, uid types.UID) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: name, UID: uid, BlockOwnerDeletion: new(true)}}
}

// fill makes as many ConfigMaps as the trial's size.
func (x *trial) fill(owners func() []metav1.OwnerReference) {
	workqueue.ParallelizeUntil(x.Context(), 8, x.size, func(i int) {
		fresh := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("item-", i), OwnerReferences: owners()}}
		if _, err := x.c.Client.CoreV1().ConfigMaps(x.ns).Create(x.Context(), fresh, metav1.CreateOptions{}); err != nil {
			x.Error(err)
		}
	})
}

// left lists the trial's ConfigMaps, up to a limit unless that is 0.
func (x *trial) left(limit int64) []corev1.ConfigMap {
	options := metav1.ListOptions{Limit: limit, FieldSelector: "metadata.name!=kube-root-ca.crt"}
	return lab.OK(x.c.Client.CoreV1().ConfigMaps(x.ns).List(x.Context(), options))(x.T).Items
}

func (x *trial) noneLeft() error { return lab.Want(len(x.left(1)) == 0, "some left") }

// expectLeft also expects that those have no owner.
func (x *trial) expectLeft(want int) {
	x.Helper()
	left := x.left(0)
	if len(left) != want {
		x.Fatalf("%d objects are left, not %d", len(left), want)
	}
	for _, o := range left {
		if len(o.OwnerReferences) > 0 {
			x.Fatalf("%s still has an owner", o.Name)
		}
	}
}

func (x *trial) explain(want, kind, name string) {
	const screenful = 60
	p := x.c.Run(lab.Subject(), "explain", "--kubeconfig="+x.c.Path("controller-manager.conf"), "-n", x.ns, kind, name)
	x.record(watch("explain", p))
	if answer := p.Log(); !strings.Contains(answer, want) || strings.Count(answer, "\n") > screenful {
		x.Fatalf("the answer should say %q within %d lines:\n%.3000s", want, screenful, answer)
	}
}
