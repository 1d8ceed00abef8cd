// Package accounts tests the record of deletions, minikcm why, plan --delete and the deletion brake.
package accounts

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// run runs a command of minikcm. With an empty kubeconfig it has no cluster.
func run(t *testing.T, kubeconfig, stdin string, args ...string) (output string, status int) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), lab.Subject(), args...)
	cmd.Env = []string{"KUBECONFIG=" + kubeconfig, "HOME=" + t.TempDir()}
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return string(out), exit.ExitCode()
	}
	lab.Must(t, err)
	return string(out), 0
}

// inOrder checks that a text has some phrases, one after the other.
func inOrder(text string, phrases ...string) error {
	rest := text
	for _, phrase := range phrases {
		var found bool
		if _, rest, found = strings.Cut(rest, phrase); !found {
			return fmt.Errorf("%q is missing or out of place in:\n%s", phrase, text)
		}
	}
	return nil
}

// lineWith checks that one line of a log has all of some words.
func lineWith(log string, words ...string) error {
	for line := range strings.Lines(log) {
		if inOrder(line, words...) == nil {
			return nil
		}
	}
	return fmt.Errorf("no line has %q", words)
}

// disk is a PVC, and a PV that a provisioner has made for it.
func disk(ns, name, policy, metadata string) string {
	return fmt.Sprintf(`
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s-%[2]s, annotations: {pv.kubernetes.io/provisioned-by: lab.example}},
 spec: {persistentVolumeReclaimPolicy: %[3]s, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce],
   csi: {driver: lab.example, volumeHandle: %[1]s-%[2]s}, claimRef: {namespace: %[1]s, name: %[2]s}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %[2]s, %[4]s},
 spec: {volumeName: %[1]s-%[2]s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
`, ns, name, policy, metadata)
}
