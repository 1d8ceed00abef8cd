package install

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/test/lab"
)

// kubeadm renews controller-manager.conf only if the new release's manifest differs from the old one's.
func TestPatchedManifestChangesWithEachRelease(t *testing.T) {
	patched := func(release string) string {
		manifest := `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "kube-controller-manager"},
			"spec": {"containers": [{"name": "kube-controller-manager", "image": "example.com/kube-controller-manager:` + release + `"}]}}`
		// kubeadm applies the files in the order of their names, each as the type that its name gives.
		for _, file := range lab.OK(filepath.Glob(shipped("manifests/kubeadm/patches/*")))(t) {
			_, patchType, _ := strings.Cut(strings.TrimSuffix(filepath.Base(file), ".yaml"), "+")
			cmd := exec.Command(lab.Tool("kubectl"), "patch", "--local", "--kubeconfig="+os.DevNull,
				"--filename=-", "--output=json", "--type="+patchType, "--patch-file="+file)
			cmd.Stdin = strings.NewReader(manifest)
			manifest = string(lab.OK(cmd.Output())(t))
		}
		var pod corev1.Pod
		lab.Must(t, json.Unmarshal([]byte(manifest), &pod))
		lab.Must(t, lab.Want(pod.Spec.Containers[0].Image == "localhost/minikcm:local", "%s", manifest))
		return manifest
	}
	lab.Must(t, lab.Want(patched("v1.34.0") != patched("v1.34.1"), "the same manifest for two releases"))
}

func TestInstallRefusesASystemdWithoutCredentials(t *testing.T) {
	programs, prefix := t.TempDir(), t.TempDir()
	for name, script := range map[string]string{
		"systemctl": "echo 'systemd 245 (245.4-4ubuntu3)'; echo +PAM",
		"mkdir":     "echo 'it went on to install'; exit 1", // keeps a failure from writing to this host's /etc
	} {
		lab.Must(t, os.WriteFile(filepath.Join(programs, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	}
	cmd := exec.Command(shipped("packaging/install"), lab.Subject())
	cmd.Env = append(os.Environ(), "DESTDIR=", "PREFIX="+prefix, "PATH="+programs+string(os.PathListSeparator)+os.Getenv("PATH"))
	out, err := cmd.CombinedOutput()
	const want = "needs systemd 247 or newer, and this host has 245"
	lab.Must(t, lab.Want(err != nil && strings.Contains(string(out), want), "%v: %s", err, out))
}
