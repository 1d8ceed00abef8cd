package programs

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
)

// newestPackaged is the newest release that conda-forge has. Later ones are built from their Go module.
const newestPackaged = "1.34"

// releases are the ones that KUBERNETES chooses among.
var releases = map[string]string{
	"1.31": "1.31.4", "1.32": "1.32.3", "1.33": "1.33.4", "1.34": "1.34.3", "1.35": "1.35.4", "1.36": "1.36.3", "1.37": "1.37.2",
}

const etcdVersion = "v3.6.17"

// etcd is built from its Go module, since conda-forge's is too old for streaming lists. One build serves all releases.
var etcd = source{name: "etcd-" + etcdVersion, holds: []string{"etcd"}, install: func(ctx context.Context, dir string, progress io.Writer) error {
	return buildFromModule(ctx, progress, dir, etcdVersion, "", map[string]string{"etcd": "go.etcd.io/etcd/server/v3"})
}}

// releaseOf returns a source that has kube-scheduler and kube-controller-manager too.
func releaseOf(minor string) (source, error) {
	release, known := releases[minor]
	if !known {
		return source{}, fmt.Errorf("KUBERNETES is %q, and must be one of %v", minor, slices.Sorted(maps.Keys(releases)))
	}
	install := buildKubernetes
	if minor <= newestPackaged && hasConda() {
		install = installKubernetes
	}
	return source{name: "kubernetes-" + release, holds: required, install: func(ctx context.Context, dir string, progress io.Writer) error {
		if err := install(ctx, progress, dir, release); err != nil {
			return err
		}
		bin, err := etcd.cached(ctx, progress)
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
