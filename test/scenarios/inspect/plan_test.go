package inspect

import (
	"strings"
	"testing"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// Before 1.33, upstream leaves the label managed-by off Endpoints, and the plan rightly adds it.
func TestPlan(t *testing.T) {
	lab.BeyondUpstream(t)
	lab.NeedsUpstream(t)
	lab.Since(t, 33)
	c := scene.Private(t)
	c.StartScheduler()
	c.Nodes.AddThree()
	upstream := c.ManageWith(t, lab.Upstream())
	r, ns := newReader(t, c), c.Namespace(t)
	for kind, image := range map[string]string{"Deployment": "web", "StatefulSet": "web", "DaemonSet": "web", "Job": "lab/exit:0"} {
		scene.Create(t, c, ns, "%s", workload(kind, strings.ToLower(kind), image, "", ""))
	}
	scene.Create(t, c, ns, "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: deployment}, ports: [{port: 80}]}}")
	owner := scene.ConfigMap(t, c, ns, "owner")
	dependent := scene.ConfigMap(t, c, ns, "dependent", scene.OwnedBy(owner.Ref()))
	c.Do(t, ns, "wait", "--for=condition=Available", "deployment/deployment", "--timeout=2m")
	c.Do(t, ns, "wait", "--for=condition=Complete", "job/job", "--timeout=2m")

	// The flags are pasted from a unit.
	plan := "plan --diff --leader-elect=true --use-service-account-credentials --controllers=*,bootstrapsigner,tokencleaner" +
		" --root-ca-file=" + c.Path("ca.crt") + " --service-account-private-key-file=" + c.Path("sa.key")
	lab.Eventually(t, "what upstream has settled needs nothing", r.says(plan, 0, "nothing to do"))

	upstream.Kill()
	going := c.BareNamespace(t)
	scene.Create(t, c, going, "%s", workload("Deployment", "late", "web", "", ""))
	c.Do(t, "", "delete", "namespace", going, "--wait=false")
	lab.Must(t, r.says("plan --controllers=deployment -n "+going, 0, "still holds deployments.apps: 1", "1 loop has nothing to do")())

	owner.Delete(t, scene.Background)
	c.Do(t, ns, "scale", "deployment/deployment", "--replicas=3")
	scene.Create(t, c, ns, `{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token,
  metadata: {name: token, annotations: {kubernetes.io/service-account.name: default}}}`)
	lab.Eventually(t, "the plan has each change", r.says(plan, 2,
		"Destructive", "delete configmap/dependent", "Changes", "update replicaset/deployment-", ".spec.replicas: 1 -> 3", "secret/token", `.data.token: "(hidden)"`))
	lab.Must(t, lab.All(dependent.Intact, r.says(plan+" -o json", 2, `"destructive": true`))())
	if output, _ := r.run(strings.Fields(plan)...); testing.Verbose() {
		t.Log("\n" + output)
	}
}
