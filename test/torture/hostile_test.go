package torture

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

const (
	// There are more stuck namespaces than a loop has workers, and more stuck creates than the manager has seats.
	stuckNamespaces, workloadsOfEachKind = 10, 4
	// longestHang is the longest timeout that a webhook can have, in seconds.
	longestHang = 30
)

// A hostile tenant has workloads behind a dead webhook, a namespace where every write is refused, and one where a webhook undoes writes.
type hostile struct {
	*rig
	dead, refusing, undoing *lab.Webhook
	namespaces              []scene.Object
	removals                []func()
}

// newHostile sets up the tenant's namespaces and webhooks. It has no workloads yet.
func (r *rig) newHostile() *hostile {
	h := &hostile{rig: r}
	h.dead = h.guard(stuckNamespaces, &lab.Webhook{Operation: registrationv1.Create, Resource: "pods", Review: lab.Hang})
	h.refusing = h.guard(1, &lab.Webhook{Operation: registrationv1.OperationAll, Resource: "*/*", Review: lab.Deny})
	h.undoing = h.guard(1, &lab.Webhook{Operation: registrationv1.OperationAll, Resource: "replicasets", Review: capAndStamp})
	return h
}

// capAndStamp keeps a ReplicaSet from growing. The stamp makes each try a change, which wakes the Deployment again.
func capAndStamp(context.Context) (string, error) {
	return fmt.Sprintf(`[{"op": "add", "path": "/spec/replicas", "value": 1},
		{"op": "add", "path": "/metadata/annotations/seen-at", "value": "%d"}]`, time.Now().UnixNano()), nil
}

// guard puts new namespaces behind a webhook.
func (h *hostile) guard(namespaces int, hook *lab.Webhook) *lab.Webhook {
	for range namespaces {
		name := h.Namespace(h.test)
		hook.Namespaces = append(hook.Namespaces, name)
		h.namespaces = append(h.namespaces, scene.Lookup(h.test, h.Cluster, "", "namespaces", name))
	}
	hook.TimeoutSeconds = longestHang
	h.removals = append(h.removals, h.Admit(hook))
	return hook
}

// begin creates the workloads, and returns once the manager has run into each webhook.
func (h *hostile) begin(t *testing.T) {
	for _, ns := range slices.Concat(h.refusing.Namespaces, h.dead.Namespaces) {
		for i := range workloadsOfEachKind {
			h.workload(t, ns, "Deployment", fmt.Sprint("web-", i))
			h.workload(t, ns, "StatefulSet", fmt.Sprint("db-", i))
			scene.Create(t, h.Cluster, ns, "{apiVersion: batch/v1, kind: Job, metadata: {name: batch-%d}, spec: {template: %s}}",
				i, template("batch", "v1", sharedNode, "restartPolicy: Never"))
		}
	}
	h.workload(t, h.undoing.Namespaces[0], "Deployment", "capped")
	lab.Eventually(t, "the hostile tenant is at work", h.atWork)
}

func (h *hostile) workload(t *testing.T, ns, kind, name string) {
	scene.Create(t, h.Cluster, ns,
		"{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {replicas: 3, selector: {matchLabels: {app: %[2]s}}, template: %s}}",
		kind, name, template(name, "v1", sharedNode, ""))
}

func (h *hostile) atWork() error {
	hanging, refused, undone := h.dead.Waiting(), h.refusing.Calls(), h.undoing.Calls()
	return lab.Want(hanging >= 5 && refused >= 5 && undone >= 2, "%d writes hang, %d were refused and %d undone", hanging, refused, undone)
}

// end removes the tenant. The namespaces are deleted first, so that their workloads get no pods when the webhooks go.
func (h *hostile) end() {
	t := h.test
	t.Logf("of the hostile tenant's writes, %d hung, %d were refused and %d were undone", h.dead.Calls(), h.refusing.Calls(), h.undoing.Calls())
	for _, ns := range h.namespaces {
		ns.Delete(t, scene.Background)
	}
	for _, remove := range h.removals {
		remove()
	}
	for _, ns := range h.namespaces {
		lab.Within(t, *recovery, "the hostile tenant's namespaces are gone", ns.Gone)
	}
}
