package deletion

import (
	"fmt"
	"net/http"
	"path"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestGarbageCollectorBesideKindsThatCannotBeListed(t *testing.T) {
	lab.BeyondUpstream(t)
	c := scene.Private(t)
	proxy := c.NewProxy()
	_, ns := scene.Manage(t, c, proxy.Flag())

	t.Run("a dead conversion webhook holds up the owners that may have dependents behind it, and no others", func(t *testing.T) {
		crd := scene.NewCRD(t, c, "example.com", "Widget")
		orphaning, waiting := scene.ConfigMap(t, c, ns, "orphaning"), scene.ConfigMap(t, c, ns, "waiting")
		kept := scene.Named(t, c, ns, "example.com/v1", "Widget", "kept", scene.OwnedBy(orphaning.Ref()))
		blocker := scene.Named(t, c, ns, "example.com/v1", "Widget", "blocker", scene.Pinned, scene.OwnedBy(waiting.Ref(scene.Blocking)))
		waiting.Delete(t, scene.Foreground)
		lab.Eventually(t, "the blocker is being deleted", blocker.Terminating)
		scene.MakeUnlistable(t, c, crd)
		orphaning.Delete(t, scene.Orphan)
		for _, owner := range []scene.Object{orphaning, waiting} {
			lab.Eventually(t, "the owner waits, and says why",
				lab.All(owner.Terminating, scene.HasEvent(t, c, owner, "DependentsCannotBeListed")))
		}

		bystander := scene.ConfigMap(t, c, c.Namespace(t), "bystander")
		bystander.Delete(t, scene.Foreground)
		lab.Eventually(t, "an owner in a namespace without Widgets goes", bystander.Gone)

		crd.Patch(t, "spec: {conversion: {strategy: None, webhook: null}}")
		lab.Eventually(t, "the orphaning ends", lab.All(orphaning.Gone, kept.Intact))
		lab.Must(t, lab.All(scene.HasOwners(t, kept), waiting.Terminating)())
		blocker.Unpin(t)
		lab.Eventually(t, "the other owner follows its blocker", waiting.Gone)
	})

	t.Run("an aggregated API that has never answered holds up nobody, and an orphaning is recorded until it has gone", func(t *testing.T) {
		api := scene.Create(t, c, "", `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.dead.example.com},
			spec: {group: dead.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 100, service: {namespace: default, name: missing}}}`)
		lab.Eventually(t, "discovery knows that it is down", func() error {
			_, _, err := c.Client.Discovery().ServerGroupsAndResources()
			return lab.Want(err != nil, "no error")
		})
		owner, namespace := scene.ConfigMap(t, c, ns, "owner"), scene.Lookup(t, c, "", "namespaces", ns)
		recorded := func(want bool) func() error {
			return func() error {
				annotations := scene.Read[corev1.Namespace](t, namespace).Annotations
				_, found := annotations["orphaned.minikcm.io/"+string(owner.GetUID())]
				return lab.Want(found == want, "%v", annotations)
			}
		}
		owner.Delete(t, scene.Orphan)
		lab.Eventually(t, "the owner goes", lab.All(owner.Gone, recorded(true), scene.HasEvent(t, c, owner, "DependentsNotChecked")))
		api.Delete(t, scene.Background)
		lab.Eventually(t, "the record goes", recorded(false))
	})

	t.Run("many empty CRDs cost a deletion no lists, unless its record is refused", func(t *testing.T) {
		const kinds = 14
		for i := range kinds {
			scene.NewCRD(t, c, fmt.Sprint("empty-", i, ".example.com"), "Thing")
		}
		listsToDelete := func(policy metav1.DeletionPropagation) (lists int) {
			ns, since := c.Namespace(t), time.Now()
			owner := scene.ConfigMap(t, c, ns, "owner")
			owner.Delete(t, policy)
			lab.Eventually(t, "the owner goes", owner.Gone)
			for _, r := range c.Requests(since) {
				if r.ObjectRef.Resource == "things" && r.ObjectRef.Namespace == ns {
					lists++
				}
			}
			return lists
		}
		lab.Eventually(t, "no empty kind is listed", func() error { return lab.Want(listsToDelete(scene.Foreground) == 0, "lists") })
		scene.Intercept(t, proxy, func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
			if r.Method == http.MethodPatch && path.Dir(r.URL.Path) == "/api/v1/namespaces" {
				scene.Refuse(w, http.StatusForbidden, metav1.StatusReasonForbidden)
				return
			}
			forward(w)
		})
		lists := listsToDelete(scene.Orphan)
		lab.Must(t, lab.Want(lists > 0, "an orphan deletion with neither a record nor a list"))
	})
}
