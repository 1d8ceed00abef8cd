package inspect

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// reader runs minikcm's commands with credentials that can only get, list and watch.
// The lab's audit log follows their group, and the test fails if it shows a write.
type reader struct {
	c          *lab.Cluster
	kubeconfig string
}

const readerName, auditedGroup = "reader", "system:serviceaccounts:kube-system"

func newReader(t *testing.T, c *lab.Cluster) reader {
	scene.Create(t, c, "", `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: reader},
  rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, list, watch]}, {nonResourceURLs: [/metrics], verbs: [get]}]}`)
	scene.Create(t, c, "", `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: reader},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reader}, subjects: [{kind: User, name: %q}]}`, readerName)
	since := time.Now()
	t.Cleanup(func() {
		reads := 0
		for _, r := range c.Requests(since) {
			if r.User.Username != readerName {
				continue
			}
			if reads++; r.IsWrite() {
				t.Errorf("a command wrote: %+v", r)
			}
		}
		if reads == 0 {
			t.Error("the audit log does not show the commands at all")
		}
	})
	return reader{c, c.Kubeconfig("reader.conf", c.Addr(), readerName, auditedGroup)}
}

func (r reader) run(args ...string) (output string, status int) {
	ctx, cancel := context.WithTimeout(context.Background(), lab.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, lab.Subject(), args...)
	cmd.Env = append(cmd.Environ(), "KUBECONFIG="+r.kubeconfig)
	out, err := cmd.CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return string(out), exit.ExitCode()
	} else if err != nil {
		return err.Error(), -1
	}
	return string(out), 0
}

// says checks a command's exit status, and that its output has some phrases in their order.
func (r reader) says(command string, status int, phrases ...string) func() error {
	return func() error {
		output, got := r.run(strings.Fields(command)...)
		rest := output
		for _, phrase := range phrases {
			var found bool
			if _, rest, found = strings.Cut(rest, phrase); !found {
				return fmt.Errorf("minikcm %s lacks %q:\n%s", command, phrase, output)
			}
		}
		return lab.Want(got == status && !strings.ContainsAny(output, "\x1b\a\u009b"), "the status %d, or a control character, in:\n%q",
			got, output)
	}
}

func (r reader) explains(t *testing.T, ns, object string, phrases ...string) {
	t.Helper()
	lab.Eventually(t, "the cause is named", r.says("explain "+object+" -n "+ns, 0, phrases...))
	if testing.Verbose() {
		output, _ := r.run("explain", object, "-n", ns)
		t.Log("\n" + output)
	}
}

func workload(kind, name, image, spec, podSpec string) string {
	version, selector := "apps/v1", fmt.Sprintf("selector: {matchLabels: {app: %s}},", name)
	if kind == "Job" {
		version, selector, podSpec = "batch/v1", "", "restartPolicy: Never, "+podSpec
	}
	return fmt.Sprintf(`{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: {%s
  template: {metadata: {labels: {app: %[3]s}}, spec: {containers: [{name: app, image: %[5]q}], %s}}, %s}}`, version, kind, name, selector, image, podSpec, spec)
}
