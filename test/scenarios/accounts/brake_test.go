package accounts

import (
	"testing"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestTheBrake(t *testing.T) {
	lab.BeyondUpstream(t)
	const brake = "--deletion-brake=hold"
	c := scene.Private(t)
	manager, ns := scene.Manage(t, c, brake)
	owned, doomed := scene.At(t, c, ns), scene.Fresh(t, c)
	owner := scene.ConfigMap(t, c, ns, "owner")
	owned.Apply(disk(ns, "precious", "Delete", scene.OwnedBy(owner.Ref())), disk(ns, "retained", "Retain", scene.OwnedBy(owner.Ref())))
	doomed.Apply(disk(doomed.NS, "precious", "Delete", ""), disk(doomed.NS, "retained", "Retain", ""))
	scene.ConfigMap(t, c, doomed.NS, "other")
	for _, s := range []scene.Scene{owned, doomed} {
		s.Await("pvc/precious", scene.Phase, "Bound")
		s.Await("pvc/retained", scene.Phase, "Bound")
	}
	admin := c.Path("admin.conf")
	for _, target := range []string{"configmap/owner", "namespace/" + ns} {
		out, _ := run(t, admin, "", "plan", "--delete", target, "-n", ns, brake)
		lab.Must(t, inOrder(out, "only the deletion brake saves", ns+"-precious", "Volumes destroyed: 0"))
	}
	owner.Delete(t, scene.Background)
	doomed.Delete("ns/" + doomed.NS)

	holds := func(manager *lab.Manager, want string) {
		for _, loop := range []string{"garbage-collector-controller", "namespace-controller"} {
			lab.Eventually(t, "the metric counts the holds", func() error {
				page, _ := c.Page(manager, "/metrics") // The port may not be open yet.
				return lineWith(string(page), `minikcm_deletion_brake_held_claims{loop="`+loop+`"} `+want)
			})
		}
	}
	holds(manager, "1")
	owned.AwaitGone("pvc/retained")
	doomed.AwaitGone("pvc/retained")
	doomed.AwaitGone("cm/other")
	lab.Must(t, lineWith(manager.Log(), "The deletion brake holds", ns+"/precious", "kubectl annotate"))

	manager.Kill()
	manager = c.Manage(t, brake)
	holds(manager, "1")
	for _, s := range []scene.Scene{owned, doomed} {
		s.Expect("pvc/precious", "{.metadata.deletionTimestamp}{.status.phase}", "Bound")
		s.Eventually("explain names the brake", func() error {
			out, _ := run(t, admin, "", "explain", "pvc/precious", "-n", s.NS)
			return inOrder(out, "--deletion-brake=hold", "would be destroyed", "kubectl annotate pvc precious")
		})
	}
	out, _ := run(t, admin, "", "status")
	lab.Must(t, inOrder(out, "persistentvolumeclaim/precious -n "+ns, "deletion-brake"))
	lab.Must(t, lineWith(out, "namespace/"+doomed.NS, "--deletion-brake=hold holds 1"))

	owned.Do("annotate", "pvc/precious", "minikcm.io/allow-data-loss=true")
	doomed.Do("annotate", "namespace/"+doomed.NS, "minikcm.io/allow-data-loss=true")
	owned.AwaitGone("pvc/precious")
	doomed.AwaitGone("ns/" + doomed.NS)
	holds(manager, "0")
	lab.Must(t, c.CheckRights())
}
