package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/minikcm/minikcm/examples/testbed"
)

// A program comes from conda-forge if micromamba is at hand, and is otherwise built from its Go module.
type program struct{ name, conda, command, version string }

var (
	prometheusProgram = program{"prometheus", "prometheus=2.34.0", "github.com/prometheus/prometheus/cmd/prometheus", "v0.310.0"}
	helmProgram       = program{"helm", "kubernetes-helm=4.2.0", "helm.sh/helm/v4/cmd/helm", "v4.2.0"}
)

// path installs the program into the user's cache folder on first use.
func (p program) path(t *testing.T) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	testbed.Must(t, err)
	_, err = exec.LookPath("micromamba")
	conda, release := err == nil && runtime.GOOS+"/"+runtime.GOARCH == "linux/amd64", p.name+"-"+p.version
	if conda {
		release = p.conda
	}
	folder := filepath.Join(cache, "minikcm", "setpoint")
	installed := filepath.Join(folder, release)
	if _, err := os.Stat(installed); err == nil {
		return installed
	}

	t.Logf("Installing %s. This happens once.", installed)
	testbed.Must(t, os.MkdirAll(folder, 0o750))
	work, err := os.MkdirTemp(folder, "work-")
	testbed.Must(t, err)
	defer os.RemoveAll(work)
	built := filepath.Join(work, "prefix", "bin", p.name)
	commands := [][]string{
		{"go", "mod", "init", "program"},
		{"go", "get", "-tool", p.command + "@" + p.version},
		{"go", "build", "-trimpath", "-tags=remove_all_sd", "-o", built, p.command}, // the tag leaves the clouds' SDKs out of Prometheus
	}
	if conda {
		commands = [][]string{{"micromamba", "create", "--yes", "--quiet", "--prefix", filepath.Join(work, "prefix"), "--override-channels", "--channel", "conda-forge", p.conda}}
	}
	for _, command := range commands {
		cmd := exec.Command(command[0], command[1:]...)
		cmd.Dir, cmd.Env = work, append(os.Environ(), "GOWORK=off", "CGO_ENABLED=0")
		testbed.Run(t, cmd)
	}
	testbed.Must(t, os.Rename(built, installed)) // so that an interrupted installation is never taken for a whole one
	return installed
}
