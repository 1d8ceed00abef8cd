package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/minikcm/minikcm/test/programs"
)

var toolDir = sync.OnceValue(func() string { return orExit(programs.Find(context.Background(), os.Stderr)) })

// Tool is the path of a Kubernetes program or etcd. The first call installs them if need be.
func Tool(name string) string { return filepath.Join(toolDir(), name) }

func hasTool(name string) bool {
	_, err := os.Stat(Tool(name))
	return err == nil
}

// Minor is the API server's release: 34 for 1.34.
func Minor() int { return minor() }

var minor = sync.OnceValue(func() (n int) {
	orExit(fmt.Sscanf(string(orExit(exec.Command(Tool("kube-apiserver"), "--version").Output())), "Kubernetes v1.%d", &n))
	return n
})

// Upstream is the path of the real kube-controller-manager. It ends the process if there is none.
func Upstream() string {
	if !HasUpstream() {
		exit(fmt.Errorf("%s has no kube-controller-manager: put micromamba on PATH (Linux), or set KUBEBUILDER_ASSETS to a folder that has it", toolDir()))
	}
	return Tool("kube-controller-manager")
}

// HasUpstream tells whether the real kube-controller-manager is installed. envtest's archives lack it.
func HasUpstream() bool { return hasTool("kube-controller-manager") }

// OnUpstream tells whether the manager under test is the real kube-controller-manager.
// It builds nothing, so a suite that has binaries of its own can ask too.
func OnUpstream() bool {
	manager := os.Getenv("MANAGER")
	return manager == "upstream" || manager != "" && HasUpstream() && Subject() == Upstream()
}

// Subject is the path of the manager under test. MANAGER holds that path, or the word "upstream".
// Without MANAGER, the first call builds minikcm from this checkout.
func Subject() string { return subject() }

var subject = sync.OnceValue(func() string {
	switch manager := os.Getenv("MANAGER"); manager {
	case "":
		return orExit(build())
	case "upstream":
		return Upstream()
	default:
		return orExit(exec.LookPath(orExit(filepath.Abs(manager))))
	}
})

// Root is the top folder of the checkout.
func Root() string { return root() }

var root = sync.OnceValue(func() string {
	// Each module that uses the lab replaces the root module with the checkout.
	return strings.TrimSpace(string(orExit(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/minikcm/minikcm").Output())))
})

// build uses the Makefile's flags and path, so that neither repeats the other's work.
func build() (string, error) {
	bin := filepath.Join(Root(), "bin", "minikcm")
	unlock, err := programs.Lock(filepath.Join(Root(), "bin", ".lock"), os.Stderr)
	if err != nil {
		return "", err
	}
	defer unlock()
	// The manager looks for its companion beside itself.
	for dir, output := range map[string]string{"cmd/minikcm": bin, "cmd/minikcm-typecheck": bin + "-typecheck"} {
		command := []string{"go", "build", "-trimpath", "-ldflags=-s -w", "-o", output, "."}
		if err := programs.Run(context.Background(), os.Stderr, "building "+dir, filepath.Join(Root(), dir), command...); err != nil {
			return "", err
		}
	}
	return bin, nil
}

// orExit is for faults of the machine's set-up, where a stack trace would only hide the message.
func orExit[T any](v T, err error) T {
	if err != nil {
		exit(err)
	}
	return v
}

func exit(err error) {
	fmt.Fprintln(os.Stderr, "lab:", err)
	os.Exit(2)
}
