package simulation

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

const (
	programModule = "github.com/minikcm/minikcm"
	helperModule  = programModule + "/simtest"
	published     = "v0.1.0"
)

func TestAModuleOnAnOlderClientGoGainsOneLine(t *testing.T) {
	skipOnUpstream(t)
	t.Parallel()
	user := newUser(t)
	requirements, versions := user.requirements(), user.versions()
	user.adoptHelper()

	helper := helperModule + " " + published
	expectOneMore(t, "go.mod", requirements, user.requirements(), "\t"+helper)
	expectOneMore(t, "the build list", versions, user.versions(), helper)
	if !slices.Contains(versions, "k8s.io/client-go v0.33.4") {
		t.Errorf("the module is not on client-go 0.33: %q", versions)
	}
	user.runTests()
}

func TestTheHelperBuildsThePublishedProgram(t *testing.T) {
	lab.Slow(t)
	skipOnUpstream(t)
	t.Parallel()
	user := newUser(t)
	goIn(t, lab.Root(), nil, "mod", "download")
	publish(t, user.proxy, programModule, lab.Root())
	user.adoptHelper()
	requirements := user.requirements()

	home := t.TempDir()
	user.env = append(user.env, "TEST_ASSET_MINIKCM=", "KUBEBUILDER_ASSETS=", "XDG_CACHE_HOME="+home, "HOME="+home)
	if log := user.runTests(); !strings.Contains(log, "Building minikcm "+published+" into "+home) {
		t.Errorf("the helper has not built the program:\n%s", log)
	}
	if now := user.requirements(); !slices.Equal(now, requirements) {
		t.Errorf("the build has changed go.mod to %q", now)
	}
}

func expectOneMore(t *testing.T, what string, before, after []string, added string) {
	t.Helper()
	at := slices.Index(after, added)
	if at < 0 || !slices.Equal(before, slices.Concat(after[:at], after[at+1:])) {
		t.Errorf("%s should gain only %q, but was\n%s\nand is\n%s", what, added, strings.Join(before, "\n"), strings.Join(after, "\n"))
	}
}

// A user has a copy of the module testdata/operator, and a proxy in a folder that serves this checkout's helper.
type user struct {
	t             *testing.T
	module, proxy string
	env           []string
}

func newUser(t *testing.T) *user {
	u := &user{t: t, module: t.TempDir(), proxy: t.TempDir()}
	lab.Must(t, os.CopyFS(u.module, os.DirFS("testdata/operator")))
	publish(t, u.proxy, helperModule, filepath.Join(lab.Root(), "simtest"))
	// These fill the machine's module cache, which serves as the second proxy from here on.
	goIn(t, u.module, nil, "mod", "tidy")
	u.versions()
	downloads := filepath.Join(goIn(t, u.module, nil, "env", "GOMODCACHE"), "cache", "download")
	// The module cache is the test's own, since a made-up version must not stay in the machine's.
	u.env = []string{
		"GOPROXY=file://" + u.proxy + ",file://" + downloads, "GONOPROXY=none", "GOSUMDB=off",
		"GOMODCACHE=" + t.TempDir(), "GOCACHE=" + goIn(t, u.module, nil, "env", "GOCACHE"),
	}
	t.Cleanup(func() { goIn(t, u.module, u.env, "clean", "-modcache") })
	return u
}

// adoptHelper does what a user would: it writes a test that imports the helper, and tidies the module.
func (u *user) adoptHelper() {
	test := lab.OK(os.ReadFile("testdata/operator_test.go"))(u.t)
	lab.Must(u.t, os.WriteFile(filepath.Join(u.module, "operator_test.go"), test, 0o600))
	goIn(u.t, u.module, u.env, "mod", "tidy")
}

// runTests compiles first, so that the cluster does not run idle meanwhile.
func (u *user) runTests() (log string) {
	binary := filepath.Join(u.t.TempDir(), "operator.test")
	goIn(u.t, u.module, u.env, "test", "-c", "-trimpath", "-vet=off", "-o", binary)
	env := append(slices.Clone(u.env), "LAB_KUBECONFIG="+lab.Private(u.t).Path("admin.conf"))
	log = runIn(u.t, u.module, env, binary, "-test.v")
	if !strings.Contains(log, "--- PASS: TestDeploy") {
		u.t.Errorf("the module's test has not run:\n%s", log)
	}
	return log
}

func (u *user) requirements() []string {
	return strings.Split(string(lab.OK(os.ReadFile(filepath.Join(u.module, "go.mod")))(u.t)), "\n")
}

func (u *user) versions() []string {
	return strings.Split(goIn(u.t, u.module, u.env, "list", "-m", "all"), "\n")
}

func goIn(t *testing.T, dir string, env []string, args ...string) string {
	t.Helper()
	return runIn(t, dir, env, "go", args...)
}

func runIn(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = slices.Concat(cmd.Environ(), []string{"GOWORK=off"}, env)
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, output, &stderr)
	}
	return strings.TrimSpace(string(output))
}

// publish puts the module in dir on a proxy, without the modules below it and without what git or make leave there.
func publish(t *testing.T, proxy, module, dir string) {
	var archive bytes.Buffer
	zipper := zip.NewWriter(&archive)
	source := os.DirFS(dir)
	lab.Must(t, fs.WalkDir(source, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		if entry.IsDir() {
			if _, err := fs.Stat(source, path+"/go.mod"); err == nil || slices.Contains([]string{".git", "bin", "dist"}, path) {
				return fs.SkipDir
			}
		}
		if !entry.Type().IsRegular() || path == ".git" {
			return nil
		}
		_, err = lab.OK(zipper.Create(module + "@" + published + "/" + path))(t).Write(lab.OK(fs.ReadFile(source, path))(t))
		return err
	}))
	lab.Must(t, zipper.Close())

	versions := filepath.Join(proxy, module, "@v")
	lab.Must(t, os.MkdirAll(versions, 0o750))
	for name, content := range map[string][]byte{
		"list":              []byte(published + "\n"),
		published + ".info": fmt.Appendf(nil, `{"Version": %q}`, published),
		published + ".mod":  lab.OK(fs.ReadFile(source, "go.mod"))(t),
		published + ".zip":  archive.Bytes(),
	} {
		lab.Must(t, os.WriteFile(filepath.Join(versions, name), content, 0o600))
	}
}
