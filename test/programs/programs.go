// Package programs provides the real etcd and Kubernetes programs that the lab runs.
package programs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// required are the programs that every source has. kube-scheduler and kube-controller-manager are optional.
var required = []string{"etcd", "kube-apiserver", "kubectl"}

// A source fills the folder bin of a folder that it has to itself.
type source struct {
	name    string
	holds   []string
	install func(ctx context.Context, dir string, progress io.Writer) error
}

// Find returns the folder that holds the programs: KUBEBUILDER_ASSETS if that is set, or else a folder
// in the user's cache, which it fills on first use. KUBERNETES, such as 1.31, chooses the release.
func Find(ctx context.Context, progress io.Writer) (string, error) {
	dir, minor := os.Getenv("KUBEBUILDER_ASSETS"), os.Getenv("KUBERNETES")
	from := envtest(envtestReleases, runtime.GOOS+"-"+runtime.GOARCH, envtestChecksums)
	switch {
	case dir != "" && minor != "":
		return "", errors.New("KUBEBUILDER_ASSETS and KUBERNETES both choose the programs: unset one")
	case dir != "":
		if err := checkComplete(dir, required); err != nil {
			return "", fmt.Errorf("KUBEBUILDER_ASSETS: %w", err)
		}
		return filepath.Abs(dir)
	case minor != "" || hasConda():
		var err error
		from, err = releaseOf(cmp.Or(minor, newestPackaged))
		if err != nil {
			return "", err
		}
	}
	bin, err := from.cached(ctx, progress)
	if err != nil {
		return "", fmt.Errorf("%w (or set KUBEBUILDER_ASSETS to a folder with %v)", err, required)
	}
	return bin, nil
}

func (s source) cached(ctx context.Context, progress io.Writer) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	return s.ensure(ctx, filepath.Join(cache, "minikcm"), progress)
}

func (s source) ensure(ctx context.Context, cache string, progress io.Writer) (string, error) {
	dir := filepath.Join(cache, s.name)
	// The marker is written last, so an interrupted installation is never taken for a whole one.
	bin, marker := filepath.Join(dir, "bin"), filepath.Join(dir, "installed")
	unlock, err := Lock(dir+".lock", progress)
	if err != nil {
		return "", err
	}
	defer unlock()
	if _, err := os.Stat(marker); err == nil && checkComplete(bin, s.holds) == nil {
		return bin, nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	fmt.Fprintf(progress, "Installing %s into %s. This happens once.\n", strings.Join(s.holds, ", "), dir)
	if err := s.install(ctx, dir, progress); err != nil {
		return "", fmt.Errorf("installing %s: %w", s.name, err)
	}
	if err := checkComplete(bin, s.holds); err != nil {
		return "", err
	}
	return bin, os.WriteFile(marker, nil, 0o600)
}

func checkComplete(bin string, programs []string) error {
	for _, name := range programs {
		if _, err := exec.LookPath(bin + string(filepath.Separator) + name); err != nil {
			return fmt.Errorf("%s has no usable %s: %w", bin, name, err)
		}
	}
	return nil
}

// Lock excludes other processes until unlock is called or this process ends.
func Lock(path string, progress io.Writer) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := During(progress, "waiting for another process to release "+path, func() error {
		for {
			if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX); !errors.Is(err, syscall.EINTR) {
				return err
			}
		}
	}); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return func() { _ = f.Close() }, nil
}

// During runs work, and says every ten seconds that it is still going on.
func During(progress io.Writer, what string, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	began, tick := time.Now(), time.Tick(10*time.Second)
	for {
		select {
		case err := <-done:
			return err
		case <-tick:
			fmt.Fprintf(progress, "  %s (%v)\n", what, time.Since(began).Round(time.Second))
		}
	}
}

// Run runs a build or installation command in dir. Its output is shown only if it fails.
func Run(ctx context.Context, progress io.Writer, what, dir string, command ...string) error {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK=off", "CGO_ENABLED=0")
	return During(progress, what, func() error {
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", what, err, out)
		}
		return nil
	})
}
