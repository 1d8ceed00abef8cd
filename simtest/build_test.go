package simtest

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

const programModule = "github.com/minikcm/minikcm"

// files maps paths to contents.
type files map[string]string

func (f files) write(t *testing.T, dir string) string {
	t.Helper()
	for name, content := range f {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o750))
		must(t, os.WriteFile(path, []byte(content), 0o600))
	}
	return dir
}

// publish adds a version of a module to a proxy that is a folder.
func (f files) publish(t *testing.T, proxy, path, version string) {
	t.Helper()
	var archive bytes.Buffer
	zipper := zip.NewWriter(&archive)
	for name, content := range f {
		entry, err := zipper.Create(path + "@" + version + "/" + name)
		must(t, err)
		_, err = entry.Write([]byte(content))
		must(t, err)
	}
	must(t, zipper.Close())
	files{
		"list":            version + "\n",
		version + ".info": `{"Version": "` + version + `"}`,
		version + ".mod":  f["go.mod"],
		version + ".zip":  archive.String(),
	}.write(t, filepath.Join(proxy, path, "@v"))
}

// programSource is a module whose command prints its edition.
func programSource(t *testing.T, edition string) files {
	t.Helper()
	source, err := os.ReadFile("testdata/program/main.go")
	must(t, err)
	return files{
		"go.mod":              "module " + programModule + "\ngo 1.22\n",
		"cmd/minikcm/main.go": strings.Replace(string(source), `"first"`, `"`+edition+`"`, 1),
	}
}

var helperSource = files{"go.mod": "module " + helperModule + "\ngo 1.22\n", "simtest.go": "package simtest\n"}

// userModule requires the helper at v0.4.0.
func userModule(t *testing.T, moreDirectives string) string {
	t.Helper()
	dir := files{
		"go.mod":  "module example.com/operator\ngo 1.22\nrequire " + helperModule + " v0.4.0\n" + moreDirectives,
		"main.go": "package main\nimport _ \"" + helperModule + "\"\n",
	}.write(t, t.TempDir())
	goCommand(t, dir, "mod", "tidy")
	return dir
}

// isolate gives the test an empty user's cache, an empty module cache, and an empty folder as its only proxy. It returns that folder.
func isolate(t *testing.T) (proxy string) {
	// The build cache would move with the user's cache, and the standard library would be compiled again.
	t.Setenv("GOCACHE", goCommand(t, ".", "env", "GOCACHE"))

	t.Setenv("GOMODCACHE", t.TempDir())
	t.Cleanup(func() { goCommand(t, ".", "clean", "-modcache") })
	// The go command keeps its telemetry here, and may write it after it has ended.
	t.Setenv("XDG_CONFIG_HOME", filepath.Dir(standIn))
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	home, err := os.MkdirTemp(filepath.Dir(standIn), "home-")
	must(t, err)
	t.Setenv("HOME", home)
	proxy = t.TempDir()
	t.Setenv("GOPROXY", "file://"+proxy)
	t.Setenv("GONOPROXY", "none")
	t.Setenv("GOSUMDB", "off")
	t.Setenv("GOWORK", "off")
	return proxy
}

func goCommand(t *testing.T, dir string, args ...string) string {
	t.Helper()
	output, err := runGo(context.Background(), dir, nil, args...)
	must(t, err)
	return strings.TrimSpace(string(output))
}

// editionBuiltFor builds the program for a user's module, and runs it.
func editionBuiltFor(user string, log func(string)) string {
	program, err := build(context.Background(), user, log)
	if err != nil {
		return err.Error()
	}
	output, err := exec.Command(program).Output()
	if err != nil {
		return err.Error()
	}
	return string(output)
}

func unlogged(string) {}

func TestTheMatchingReleaseIsBuiltOnceOutsideTheUsersModule(t *testing.T) {
	proxy := isolate(t)
	helperSource.publish(t, proxy, helperModule, "v0.4.0")
	user := userModule(t, "")
	goCommand(t, user, "mod", "vendor")
	t.Setenv("GOFLAGS", "-mod=vendor")
	requirements, err := os.ReadFile(filepath.Join(user, "go.mod"))
	must(t, err)

	expectIn(t, editionBuiltFor(user, unlogged), "building "+programPackage+"@v0.4.0")

	programSource(t, "matching").publish(t, proxy, programModule, "v0.4.0")
	programSource(t, "newer").publish(t, proxy, programModule, "v0.5.0")
	// Each call opens the lock's file for itself, so the calls exclude each other just as processes do.
	var builds atomic.Int32
	var callers sync.WaitGroup
	for range 4 {
		callers.Add(1)
		go func() {
			defer callers.Done()
			expectIn(t, editionBuiltFor(user, func(string) { builds.Add(1) }), "matching")
		}()
	}
	callers.Wait()
	if builds.Load() != 1 {
		t.Errorf("the program was built %d times", builds.Load())
	}
	if now, err := os.ReadFile(filepath.Join(user, "go.mod")); err != nil || !bytes.Equal(now, requirements) {
		t.Errorf("the user's go.mod is now %q, with the error %v", now, err)
	}
}

func TestAReplacedHelperBuildsItsCheckoutAsItIsNow(t *testing.T) {
	isolate(t)
	checkout := programSource(t, "committed").write(t, t.TempDir())
	user := userModule(t, "replace "+helperModule+" => "+helperSource.write(t, filepath.Join(checkout, "simtest")))
	expectIn(t, editionBuiltFor(user, unlogged), "committed")

	programSource(t, "edited").write(t, checkout)
	goCommand(t, user, "mod", "vendor")
	expectIn(t, editionBuiltFor(user, unlogged), "edited")
}

func TestAHelperWithoutAKnownProgramIsAnError(t *testing.T) {
	proxy := isolate(t)
	alone := userModule(t, "replace "+helperModule+" => "+helperSource.write(t, t.TempDir()))
	expectIn(t, editionBuiltFor(alone, unlogged), "not in a checkout of minikcm")

	helperSource.publish(t, proxy, "example.com/fork", "v0.4.1")
	forked := userModule(t, "replace "+helperModule+" => example.com/fork v0.4.1")
	expectIn(t, editionBuiltFor(forked, unlogged), "is replaced by example.com/fork")

	expectIn(t, editionBuiltFor(t.TempDir(), unlogged), "looking up the version")
}

func TestAnUntaggedHelperNamesItsCommit(t *testing.T) {
	for helper, want := range map[string]string{
		"v0.4.0":                               "v0.4.0",
		"v0.4.0-rc.1":                          "v0.4.0-rc.1",
		"v0.0.0-20260102030405-0123456789ab":   "0123456789ab",
		"v0.4.1-0.20260102030405-0123456789ab": "0123456789ab",
	} {
		if got := programVersion(helper); got != want {
			t.Errorf("the helper %s gets the program %s, want %s", helper, got, want)
		}
	}
}

func TestAWaitForAnotherBuildEndsWithItsContext(t *testing.T) {
	dir := t.TempDir()
	ctx, cancel := context.WithCancel(context.Background())
	unlock, err := lockFolder(ctx, dir)
	must(t, err)
	defer unlock()
	cancel()
	if _, err := lockFolder(ctx, dir); !errors.Is(err, context.Canceled) {
		t.Errorf("a second lock gave the error %v", err)
	}
}
