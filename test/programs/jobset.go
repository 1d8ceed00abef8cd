package programs

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	jobSetModule  = "sigs.k8s.io/jobset"
	jobSetVersion = "v0.12.0" // Its successor needs Go 1.27.
)

var jobSet = source{name: "jobset-" + jobSetVersion, holds: []string{"jobset"}, install: installJobSet}

// FindJobSet returns the path of the JobSet operator and the folder of its manifests. It builds the operator on first use.
func FindJobSet(ctx context.Context, progress io.Writer) (program, manifests string, err error) {
	bin, err := jobSet.cached(ctx, progress)
	return filepath.Join(bin, "jobset"), filepath.Join(filepath.Dir(bin), "manifests"), err
}

// installJobSet copies the manifests out of the module cache, which may be cleaned at any time.
func installJobSet(ctx context.Context, dir string, progress io.Writer) error {
	if err := buildFromModule(ctx, progress, dir, jobSetVersion, "", map[string]string{"jobset": jobSetModule}); err != nil {
		return err
	}
	locate := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", jobSetModule)
	locate.Dir, locate.Stderr = filepath.Join(dir, "build"), progress
	module, err := locate.Output()
	if err != nil {
		return fmt.Errorf("finding the source of JobSet: %w", err)
	}
	return os.CopyFS(filepath.Join(dir, "manifests"), os.DirFS(filepath.Join(strings.TrimSpace(string(module)), "config", "components")))
}
