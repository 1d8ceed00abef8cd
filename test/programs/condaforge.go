package programs

import (
	"context"
	"io"
	"os"
	"path/filepath"
)

const (
	kubernetesVersion = "1.34.3"
	etcdVersion       = "v3.6.17"
	etcdModule        = "go.etcd.io/etcd/server/v3"
)

// condaForge has kube-scheduler and kube-controller-manager too. Its etcd is too old
// for streaming lists, so that is built from its Go module.
var condaForge = source{
	name: "kubernetes-" + kubernetesVersion + "-etcd-" + etcdVersion,
	install: func(ctx context.Context, dir string, progress io.Writer) error {
		if err := Run(ctx, progress, "installing Kubernetes from conda-forge", "",
			"micromamba", "create", "--yes", "--quiet", "--prefix", dir, "--override-channels", "--channel", "conda-forge",
			"kubernetes-server="+kubernetesVersion, "kubernetes-client="+kubernetesVersion); err != nil {
			return err
		}
		module := filepath.Join(dir, "etcd-build")
		if err := os.Mkdir(module, 0o750); err != nil {
			return err
		}
		for _, command := range [][]string{
			{"go", "mod", "init", "etcd"},
			{"go", "get", "-tool", etcdModule + "@" + etcdVersion},
			{"go", "build", "-trimpath", "-o", filepath.Join(dir, "bin", "etcd"), etcdModule},
		} {
			if err := Run(ctx, progress, "building etcd", module, command...); err != nil {
				return err
			}
		}
		return nil
	},
}
