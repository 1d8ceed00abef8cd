// Package release tests what make dist writes, and go install, as users get them: outside the checkout.
package release

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func run(t *testing.T, dir string, env []string, words ...string) string {
	t.Helper()
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return strings.TrimSpace(string(out))
}

func only(t *testing.T, pattern string) string {
	t.Helper()
	found := lab.OK(filepath.Glob(pattern))(t)
	lab.Must(t, lab.Want(len(found) == 1, "%s matches %v", pattern, found))
	return found[0]
}

func TestTheRelease(t *testing.T) {
	dist, again := t.TempDir(), t.TempDir()
	for _, dir := range []string{dist, again} {
		run(t, lab.Root(), nil, "make", "dist", "DIST="+dir)
	}
	// The first run's checksums must hold for the second run's files.
	checked := run(t, again, nil, "sha256sum", "--check", filepath.Join(dist, "SHA256SUMS"))
	lab.Must(t, lab.Want(strings.Count(checked, ": OK") == 5, "want two archives, two packages and the image:\n%s", checked))

	unpack := func(t *testing.T, arch string) string {
		dir := t.TempDir()
		run(t, dir, nil, "tar", "-xf", only(t, dist+"/*-linux-"+arch+".tar.gz"))
		return only(t, dir+"/*/bin/minikcm")
	}
	c := lab.Private(t)
	c.StartScheduler()
	c.Nodes.AddThree()
	t.Run("archive", func(t *testing.T) { rollOut(t, c, unpack(t, runtime.GOARCH)) })
	t.Run("package", func(t *testing.T) {
		dir := t.TempDir()
		run(t, dir, nil, "dpkg-deb", "--extract", only(t, dist+"/*_"+runtime.GOARCH+".deb"), dir)
		rollOut(t, c, dir+"/usr/bin/minikcm")
	})
	t.Run("arm64", func(t *testing.T) {
		emulated := filepath.Join(t.TempDir(), "minikcm")
		script := fmt.Sprintf("#!/bin/sh\nexec '%s' '%s' \"$@\"\n", lab.OK(exec.LookPath("qemu-aarch64"))(t), unpack(t, "arm64"))
		lab.Must(t, os.WriteFile(emulated, []byte(script), 0o700))
		rollOut(t, c, emulated)
	})
	t.Run("go install", func(t *testing.T) {
		dir, commit := t.TempDir(), run(t, lab.Root(), nil, "git", "rev-parse", "HEAD")
		run(t, dir, []string{
			"GOBIN=" + dir, "GOPRIVATE=github.com/minikcm", "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
			"GIT_CONFIG_KEY_0=url.file://" + lab.Root() + ".insteadOf", "GIT_CONFIG_VALUE_0=https://github.com/minikcm/minikcm",
		}, "go", "install", "github.com/minikcm/minikcm/cmd/minikcm@"+commit)
		rollOut(t, c, dir+"/minikcm")
	})
}

func rollOut(t *testing.T, c *lab.Cluster, program string) {
	t.Chdir(t.TempDir())
	c.ManageWith(t, program)
	s := scene.Fresh(t, c)
	c.Do(t, s.NS, "create", "deployment", "web", "--image=example.com/web:1", "--replicas=3")
	c.Do(t, s.NS, "rollout", "status", "deployment/web", "--timeout=3m")
	c.Do(t, s.NS, "set", "image", "deployment/web", "web=example.com/web:2")
	c.Do(t, s.NS, "rollout", "status", "deployment/web", "--timeout=3m")
	s.AwaitEach("pod", "app=web", "{.spec.containers[0].image}", "example.com/web:2", "example.com/web:2", "example.com/web:2")
}
