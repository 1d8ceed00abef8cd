package programs

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

const (
	kubernetesVersion = "1.34.3"
	etcdVersion       = "v3.6.17"
	etcdModule        = "go.etcd.io/etcd/server/v3"
)

// condaForge has kube-scheduler and kube-controller-manager too. Its etcd is too old
// for streaming lists, so that is built from its Go module.
var condaForge = source{
	name:  "kubernetes-" + kubernetesVersion + "-etcd-" + etcdVersion,
	holds: required,
	install: func(ctx context.Context, dir string, progress io.Writer) error {
		if err := installFromConda(ctx, progress, dir, "kubernetes-server="+kubernetesVersion, "kubernetes-client="+kubernetesVersion); err != nil {
			return err
		}
		return buildFromModule(ctx, progress, dir, etcdVersion, "", map[string]string{"etcd": etcdModule})
	},
}

func hasConda() bool {
	_, err := exec.LookPath("micromamba")
	return err == nil && runtime.GOOS == "linux"
}

func installFromConda(ctx context.Context, progress io.Writer, dir string, packages ...string) error {
	command := []string{"micromamba", "create", "--yes", "--quiet", "--prefix", dir, "--override-channels", "--channel", "conda-forge"}
	return Run(ctx, progress, "installing "+packages[0]+" from conda-forge", "", append(command, packages...)...)
}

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
