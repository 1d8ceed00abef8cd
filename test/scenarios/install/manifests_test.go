package install

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
)

func passes(m *lab.Manager, probe *corev1.Probe) func() error {
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	return func() error {
		reply, err := (&http.Client{Transport: transport}).Get(m.URL + probe.HTTPGet.Path + "?verbose")
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		body, _ := io.ReadAll(reply.Body)
		return lab.Want(reply.StatusCode == http.StatusOK, "%s", body)
	}
}

// run starts the manager with a container's flags, and waits until its probes pass.
func run(t *testing.T, c *lab.Cluster, container corev1.Container, flags []string) {
	m := c.Manage(t, append([]string{"--leader-elect=true"}, flags...)...)
	lab.Within(t, lab.Startup, "the probes pass", lab.All(passes(m, container.LivenessProbe), passes(m, container.ReadinessProbe)))
}

func TestManifests(t *testing.T) {
	lab.BeyondUpstream(t)
	c := lab.Private(t)
	pods := c.Client.CoreV1().Pods("kube-system")

	t.Run("the static pod is accepted, and so are its flags", func(t *testing.T) {
		c.Do(t, "kube-system", "create", "serviceaccount", "default")
		c.Do(t, "kube-system", "apply", "--validate=strict", "-f", shipped("manifests/kubeadm/kube-controller-manager.yaml"))
		container := lab.OK(pods.Get(t.Context(), "kube-controller-manager", metav1.GetOptions{}))(t).Spec.Containers[0]
		inLab := strings.NewReplacer("/etc/kubernetes/pki", c.Dir, "/etc/kubernetes", c.Dir, "/var/lib", c.Dir)
		run(t, c, container, strings.Split(inLab.Replace(strings.Join(container.Command[1:], "\n")), "\n"))
	})

	t.Run("the patch changes the image and nothing else", func(t *testing.T) {
		c.Apply(t, "default", `{apiVersion: v1, kind: ServiceAccount, metadata: {name: runner}}
---
apiVersion: v1
kind: Pod
metadata: {name: stock}
spec: {serviceAccountName: runner, containers: [{name: kube-controller-manager, image: stock-image, command: [kube-controller-manager, --v=2]}]}`)
		const spec = "--output=jsonpath={.spec}"
		want := strings.Replace(c.Do(t, "default", "get", "pod", "stock", spec), "stock-image", "localhost/minikcm:local", 1)
		got := c.Do(t, "default", "patch", "pod", "stock", spec, "--patch-file",
			shipped("manifests/kubeadm/patches/kube-controller-manager+strategic.yaml"))
		lab.Must(t, lab.Want(got == want, "got %s, want %s", got, want))
	})

	t.Run("the in-cluster Deployment works with only its own rights", func(t *testing.T) {
		c.Do(t, "kube-system", "label", "namespace", "kube-system", "pod-security.kubernetes.io/warn=restricted")
		c.Do(t, "kube-system", "apply", "--validate=strict", "--warnings-as-errors", "-k", shipped("manifests/in-cluster"))
		pod := lab.OK(c.Client.AppsV1().Deployments("kube-system").Get(t.Context(), "minikcm", metav1.GetOptions{}))(t).Spec.Template.Spec
		account := c.Kubeconfig("account.conf", c.Addr(), "system:serviceaccount:kube-system:"+pod.ServiceAccountName)
		run(t, c, pod.Containers[0], slices.Concat(pod.Containers[0].Args, []string{
			"--kubeconfig=" + account, "--authentication-kubeconfig=" + account, "--authorization-kubeconfig=" + account,
			"--use-service-account-credentials=false",
		}))

		c.Do(t, "default", "create", "service", "clusterip", "web", "--tcp=80")
		lab.Eventually(t, "the Service has its Endpoints", func() error {
			_, err := c.Client.CoreV1().Endpoints("default").Get(t.Context(), "web", metav1.GetOptions{})
			return err
		})
		holder := c.Do(t, "kube-system", "get", "lease", "minikcm", "--output=jsonpath={.spec.holderIdentity}")
		lab.Must(t, lab.Want(holder != "", "its own Lease has no holder"))

		for question, want := range map[string]string{
			"create tokenreviews": "yes", "create subjectaccessreviews": "yes", "get configmaps/extension-apiserver-authentication": "yes",
			"list secrets": "no", "update leases/kube-controller-manager": "no", "create serviceaccounts --subresource=token": "no",
		} {
			answer, _ := c.Kubectl("", strings.Fields(fmt.Sprint("auth can-i -n kube-system --as=system:serviceaccount:kube-system:minikcm ", question))...)
			if !slices.Contains(strings.Split(answer, "\n"), want) {
				t.Errorf("%s: got %q, want %s", question, answer, want)
			}
		}
	})
}
