// Package install tests what operators are given to install: the units, the packages and the manifests.
package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

func shipped(path string) string { return filepath.Join(lab.Root(), path) }

func read(t *testing.T, path string) string { return string(lab.OK(os.ReadFile(path))(t)) }

func install(destDir, prefix string) (string, error) {
	cmd := exec.Command(shipped("packaging/install"), lab.Subject())
	cmd.Env = append(os.Environ(), "DESTDIR="+destDir, "PREFIX="+prefix)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestInstallHonoursItsPathsAndKeepsEdits(t *testing.T) {
	root := filepath.Join(t.TempDir(), "with space")
	lab.OK(install(root, "/opt/kcm"))(t)
	lab.Must(t, exec.Command(root+"/opt/kcm/bin/minikcm", "--version").Run())
	for _, unit := range []string{"minikcm.service", "minikcm-keys.service", "minikcm-keys.path", "minikcm-takeover.service"} {
		want := strings.Replace(read(t, shipped("systemd/"+unit)), "=/usr/local/bin/", "=/opt/kcm/bin/", 1)
		lab.Must(t, lab.Want(read(t, root+"/opt/kcm/lib/systemd/system/"+unit) == want, "%s differs", unit))
	}

	settings := root + "/etc/default/minikcm"
	lab.Must(t, lab.Want(read(t, settings) == read(t, shipped("systemd/minikcm.env")), "the environment file differs"))
	lab.Must(t, os.WriteFile(settings, []byte("edited"), 0o600))
	lab.OK(install(root, "/opt/kcm"))(t)
	lab.Must(t, lab.Want(read(t, settings) == "edited", "the edit was lost"))

	for _, prefix := range []string{"relative", "/with space", "/a|b"} {
		out, err := install(root, prefix)
		lab.Must(t, lab.Want(err != nil && strings.Contains(out, "PREFIX"), "%s: %v: %s", prefix, err, out))
	}
}

func TestEveryCredentialOfTheUnitIsWatched(t *testing.T) {
	watcher, credentials := read(t, shipped("systemd/minikcm-keys.path")), 0
	for line := range strings.Lines(read(t, shipped("systemd/minikcm.service"))) {
		if key, path, _ := strings.Cut(line, ":"); strings.HasPrefix(key, "LoadCredential=") {
			credentials++
			lab.Must(t, lab.Want(strings.Contains(watcher, "PathChanged="+path), "nothing watches %s", path))
		}
	}
	lab.Must(t, lab.Want(credentials == strings.Count(watcher, "PathChanged="), "the unit has %d credentials", credentials))
}
