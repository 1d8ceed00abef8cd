package programs

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// buildFromModule builds commands, by the names that they get in dir/bin, at a version of their module.
func buildFromModule(ctx context.Context, progress io.Writer, dir, version, tags string, commands map[string]string) error {
	module := filepath.Join(dir, "build")
	if err := os.MkdirAll(module, 0o750); err != nil {
		return err
	}
	steps := [][]string{{"go", "mod", "init", "build"}}
	for name, command := range commands {
		steps = append(steps,
			[]string{"go", "get", "-tool", command + "@" + version},
			[]string{"go", "build", "-trimpath", "-tags=" + tags, "-o", filepath.Join(dir, "bin", name), command})
	}
	for _, step := range steps {
		if err := Run(ctx, progress, "building "+filepath.Base(dir), module, step...); err != nil {
			return err
		}
	}
	return nil
}

const kubernetes = "k8s.io/kubernetes"

// stagedModule matches the parts that Kubernetes' go.mod takes from its own tree. Whoever builds it has to pin each to the release.
var stagedModule = regexp.MustCompile(`(?m)^\s*(k8s\.io/\S+) => \./staging/`)

// buildKubernetes builds the programs of a release in a module of their own.
func buildKubernetes(ctx context.Context, progress io.Writer, dir, release string) error {
	module, what := filepath.Join(dir, "build"), "building Kubernetes "+release+", which takes about ten minutes on two cores"
	if err := os.MkdirAll(module, 0o750); err != nil {
		return err
	}
	if err := Run(ctx, progress, what, module, "go", "mod", "init", "build"); err != nil {
		return err
	}
	locate := exec.CommandContext(ctx, "go", "list", "-mod=mod", "-m", "-f", "{{.GoMod}}", kubernetes+"@v"+release)
	locate.Dir, locate.Stderr = module, progress
	path, err := locate.Output()
	if err != nil {
		return fmt.Errorf("fetching the go.mod of Kubernetes %s: %w", release, err)
	}
	requirements, err := os.ReadFile(strings.TrimSpace(string(path)))
	if err != nil {
		return err
	}
	pin := []string{"go", "mod", "edit", "-require=" + kubernetes + "@v" + release}
	for _, staged := range stagedModule.FindAllSubmatch(requirements, -1) {
		pin = append(pin, fmt.Sprintf("-replace=%s=%[1]s@v0%s", staged[1], strings.TrimPrefix(release, "1")))
	}
	if err := Run(ctx, progress, what, module, pin...); err != nil {
		return err
	}
	return buildPrograms(ctx, progress, what, dir, release, "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl")
}

// buildPrograms builds programs of a release into dir/bin, in the module that buildKubernetes has made.
func buildPrograms(ctx context.Context, progress io.Writer, what, dir, release string, programs ...string) error {
	stamp := fmt.Sprintf("-X %[1]s.gitVersion=v%[2]s -X %[1]s.gitMajor=1 -X %[1]s.gitMinor=%[3]s -X k8s.io/client-go/pkg/version.gitVersion=v%[2]s",
		"k8s.io/component-base/version", release, strings.Split(release, ".")[1])
	build := []string{"go", "build", "-mod=mod", "-trimpath", "-ldflags=-s -w " + stamp, "-o", filepath.Join(dir, "bin") + string(filepath.Separator)}
	for _, program := range programs {
		build = append(build, kubernetes+"/cmd/"+program)
	}
	return Run(ctx, progress, what, filepath.Join(dir, "build"), build...)
}
