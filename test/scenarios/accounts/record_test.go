package accounts

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestTheRecordAndWhy(t *testing.T) {
	lab.BeyondUpstream(t)
	t.Parallel()
	for _, format := range []string{"text", "json"} {
		t.Run(format, func(t *testing.T) {
			c := scene.Private(t)
			c.Nodes.Add("node-0", nil)
			manager, ns := scene.Manage(t, c, "--logging-format="+format, "--leader-elect=true")
			s := scene.At(t, c, ns)
			admin := c.Path("admin.conf")

			root := scene.ConfigMap(t, c, ns, "release")
			s.Apply(scene.Deployment("web", "web:1", "replicas: 1", scene.OnNode0))
			s.Patch("deploy/web", "metadata: {"+scene.OwnedBy(root.Ref())+"}")
			s.AwaitRollout("deployment/web")
			replaced := s.AwaitActive("web", 1)[0]
			s.RollOut("deployment/web", "web:2")
			s.AwaitGone("pod/" + replaced.Name)
			pod := s.AwaitActive("web", 1)[0]
			root.Delete(t, scene.Background)
			s.AwaitGone("pod/" + pod.Name)

			s.Eventually("the pod's line names its root cause", func() error {
				return lineWith(manager.Log(), "Destructive write", pod.Name, string(pod.UID), "garbage-collector-controller", "OwnerDeleted",
					"replicaset.apps/"+ns, "configmap/"+ns+"/release")
			})
			lab.Must(t, lineWith(manager.Log(), replaced.Name, "ScaledDown", "replicaset.apps/", "deployment.apps/"+ns+"/web"))
			lab.Must(t, lineWith(manager.Log(), "scale to zero", "replicaset.apps/", "Outdated"))
			lab.Must(t, lineWith(string(lab.OK(c.Page(manager, "/metrics"))(t)),
				`minikcm_destructive_writes_total{action="delete",kind="pod",loop="garbage-collector-controller",reason="OwnerDeleted"} 1`))

			chain := []string{"configmap/release -n " + ns + " was deleted", "deployment/web", "replicaset/web-", "pod/" + pod.Name, "audit log"}
			says := func(kubeconfig, stdin, command string, status int, phrases ...string) {
				t.Helper()
				out, got := run(t, kubeconfig, stdin, strings.Fields(command+" -n "+ns)...)
				if err := inOrder(out, phrases...); err != nil || got != status {
					t.Errorf("minikcm %s: the status is %d: %v", command, got, err)
				}
			}
			says(admin, "", "why pod/"+pod.Name+" --log "+manager.LogFile, 0, chain...)
			says("", manager.Log(), "why po/"+pod.Name+" --log -", 0, chain...)
			says("", manager.Log(), "why cm/release --log -", 0, "did not delete", "other objects: 4", "audit log")
			says(admin, "", "why serviceaccount/default --log "+manager.LogFile, 0, "is not being deleted")
			says(admin, "", "why pdo/web --log "+manager.LogFile, 1, `no kind "pdo"`)
			says(admin, "", "why pod/web --log /no/such/file", 1, "--log", "no such file")
			says(admin, "", "why pod/web", 1, "has no pod", "journalctl -u minikcm | minikcm why")
			says(c.Kubeconfig("nobody.conf", c.Addr(), "nobody"), "", "why pod/web", 1, "Lease", "forbidden")
			says(withLeadersPod(t, c, manager), "", "why pod/"+pod.Name, 0, chain...)
		})
	}
}

// withLeadersPod gives the manager a static pod. It returns a kubeconfig whose proxy answers for that pod's kubelet.
func withLeadersPod(t *testing.T, c *lab.Cluster, manager *lab.Manager) (kubeconfig string) {
	system := scene.At(t, c, "kube-system")
	host, _, _ := strings.Cut(system.Do("get", "lease/kube-controller-manager", "-o=jsonpath={.spec.holderIdentity}"), "_")
	name := "kube-controller-manager-" + strings.ToLower(host)
	system.Eventually("pods can be made", system.Exists("sa/default"))
	scene.NewPod(t, c, "kube-system", name, "minikcm", "", "")
	proxy := c.NewProxy()
	scene.Intercept(t, proxy, func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
		if strings.HasSuffix(r.URL.Path, "/pods/"+name+"/log") {
			_, _ = fmt.Fprint(w, manager.Log())
		} else {
			forward(w)
		}
	})
	system.Do("create", "rolebinding", "proxied", "--clusterrole=view", "--user=system:kube-controller-manager")
	system.Eventually("the proxy's user may get pods", func() error {
		_, err := c.Kubectl("", "get", "pod", name, "--namespace=kube-system", proxy.Flag())
		return err
	})
	return strings.TrimPrefix(proxy.Flag(), "--kubeconfig=")
}

func TestANamespacesContentIsRecordedThoughAReplyIsLost(t *testing.T) {
	lab.BeyondUpstream(t)
	c := scene.Private(t)
	proxy := c.NewProxy()
	scene.Intercept(t, proxy, func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
		if r.Method != http.MethodDelete || !strings.HasSuffix(r.URL.Path, "/secrets") {
			forward(w)
			return
		}
		forward(httptest.NewRecorder())
		scene.Refuse(w, http.StatusGatewayTimeout, "Timeout")
	})
	manager, ns := scene.Manage(t, c, proxy.Flag())
	settings := scene.ConfigMap(t, c, ns, "settings")
	secret := scene.Create(t, c, ns, `{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {password: swordfish}}`)
	s := scene.At(t, c, ns)
	s.Delete("ns/" + ns)
	s.AwaitGone("ns/" + ns)

	s.Eventually("the end is recorded", func() error { return lineWith(manager.Log(), "remove finalizer", "namespace/"+ns, "NamespaceEmpty") })
	lab.Must(t, lineWith(manager.Log(), "configmap/"+ns+"/settings", string(settings.GetUID()), "NamespaceDeleted", "namespace/"+ns))
	lab.Must(t, lineWith(manager.Log(), "secret/"+ns+"/key", string(secret.GetUID()), "NamespaceDeleted", "unconfirmed=true"))
	if log := manager.Log(); strings.Contains(log, "swordfish") || strings.Contains(log, "c3dvcmRmaXNo") {
		t.Error("the log has a Secret's content")
	}
}
