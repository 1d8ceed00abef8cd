package programs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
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
		if err := installKubernetes(ctx, progress, dir, kubernetesVersion); err != nil {
			return err
		}
		return buildFromModule(ctx, progress, dir, etcdVersion, "", map[string]string{"etcd": etcdModule})
	},
}

// releases are the ones that KUBERNETES chooses among.
var releases = map[string]string{"1.31": "1.31.4", "1.32": "1.32.3", "1.33": "1.33.4", "1.34": kubernetesVersion}

func condaForgeRelease(minor string) (source, error) {
	release, known := releases[minor]
	switch {
	case !known:
		return source{}, fmt.Errorf("KUBERNETES is %q, and must be one of %v", minor, slices.Sorted(maps.Keys(releases)))
	case !hasConda():
		return source{}, errors.New("KUBERNETES needs Linux and micromamba on PATH (or unset it, and set KUBEBUILDER_ASSETS to that release's programs)")
	case release == kubernetesVersion:
		return condaForge, nil
	}
	return source{name: "kubernetes-" + release, holds: required, install: func(ctx context.Context, dir string, progress io.Writer) error {
		if err := installKubernetes(ctx, progress, dir, release); err != nil {
			return err
		}
		// One build of etcd serves all releases.
		bin, err := condaForge.cached(ctx, progress)
		if err != nil {
			return err
		}
		return os.Symlink(filepath.Join(bin, "etcd"), filepath.Join(dir, "bin", "etcd"))
	}}, nil
}

func hasConda() bool {
	_, err := exec.LookPath("micromamba")
	return err == nil && runtime.GOOS == "linux"
}

func installKubernetes(ctx context.Context, progress io.Writer, dir, release string) error {
	return Run(ctx, progress, "installing Kubernetes "+release+" from conda-forge", "",
		"micromamba", "create", "--yes", "--quiet", "--prefix", dir, "--override-channels", "--channel", "conda-forge",
		"kubernetes-server="+release, "kubernetes-client="+release)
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
