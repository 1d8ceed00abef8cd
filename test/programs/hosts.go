package programs

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// hostPrograms are needed only by the scripts in packaging/hosts. conda-forge's releases come with them.
var hostPrograms = []string{"kubeadm", "kubelet"}

// AddHostPrograms makes sure that a folder from [Find] has kubeadm and the kubelet too.
// It builds them if the release was built from its Go module.
func AddHostPrograms(ctx context.Context, progress io.Writer, bin string) error {
	missing := checkComplete(bin, hostPrograms)
	if missing == nil {
		return nil
	}
	dir := filepath.Dir(bin)
	release, isRelease := strings.CutPrefix(filepath.Base(dir), "kubernetes-")
	if _, err := os.Stat(filepath.Join(dir, "build", "go.mod")); err != nil || !isRelease {
		return fmt.Errorf("%w (set KUBERNETES to a release, such as 1.37)", missing)
	}
	unlock, err := Lock(filepath.Join(dir, "hosts.lock"), progress)
	if err != nil {
		return err
	}
	defer unlock()
	return buildPrograms(ctx, progress, "building kubeadm and the kubelet of "+release, dir, release, hostPrograms...)
}
