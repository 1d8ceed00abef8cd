package simtest

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
)

const (
	helperModule   = "github.com/minikcm/minikcm/simtest"
	programPackage = "github.com/minikcm/minikcm/cmd/minikcm"
)

// pseudoVersion matches the version of a commit that has no tag, and captures the commit.
var pseudoVersion = regexp.MustCompile(`[-.]\d{14}-([0-9a-f]{12})$`)

// A module is what "go list -m" says of one. A module that is a folder has no version.
type module struct {
	Path, Version, Dir string
	Replace            *module
}

// build returns the program that matches this helper, as the module around userDir requires it.
func build(ctx context.Context, userDir string, log func(line string)) (string, error) {
	helper, err := helperIn(ctx, userDir)
	if err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "minikcm", "simtest", runtime.GOOS+"-"+runtime.GOARCH)
	switch {
	case helper.Version == "" && helper.Dir != "":
		return buildCheckout(ctx, filepath.Dir(helper.Dir), cache, log)
	case helper.Version != "" && helper.Path == helperModule:
		return buildRelease(ctx, helper.Version, cache, log)
	default:
		return "", fmt.Errorf("%s is replaced by %s, and it is not known which program goes with that", helperModule, helper.Path)
	}
}

// helperIn asks the go command, since the build information of a test binary lists no dependencies.
func helperIn(ctx context.Context, userDir string) (module, error) {
	var helper module
	listing, err := runGo(ctx, userDir, nil, "list", "-m", "-json", helperModule)
	if err == nil {
		err = json.Unmarshal(listing, &helper)
	}
	if err != nil {
		return module{}, fmt.Errorf("looking up the version of %s: %w", helperModule, err)
	}
	if helper.Replace != nil {
		return *helper.Replace, nil
	}
	return helper, nil
}

// buildRelease builds the program only if the cache lacks it, since a version never changes.
func buildRelease(ctx context.Context, version, cache string, log func(line string)) (string, error) {
	dir := filepath.Join(cache, version)
	unlock, err := lockFolder(ctx, dir)
	if err != nil {
		return "", err
	}
	defer unlock()
	program := filepath.Join(dir, "minikcm")
	if _, err := os.Stat(program); err == nil {
		return program, nil
	}
	log(fmt.Sprintf("Building minikcm %s into %s. This happens once, and can take minutes.", version, dir))
	// The program gets its name last, so that an interrupted build is never taken for a whole one.
	unfinished := filepath.Join(dir, "unfinished")
	if err := os.RemoveAll(unfinished); err != nil {
		return "", err
	}
	// With a version, go install ignores every go.mod but the program's own.
	target := programPackage + "@" + programVersion(version)
	if _, err := runGo(ctx, dir, append(buildEnv(), "GOBIN="+unfinished), "install", "-ldflags=-s -w", target); err != nil {
		return "", fmt.Errorf("building %s: %w", target, err)
	}
	return program, os.Rename(filepath.Join(unfinished, "minikcm"), program)
}

// programVersion names the program that goes with a version of the helper. The two are tagged together.
// A commit without a tag is named by its hash, since each module has a pseudo-version of its own for it.
func programVersion(helperVersion string) string {
	if match := pseudoVersion.FindStringSubmatch(helperVersion); match != nil {
		return match[1]
	}
	return helperVersion
}

// buildCheckout always asks the go command, since a checkout can change. That command leaves a program alone that is up to date.
func buildCheckout(ctx context.Context, checkout, cache string, log func(line string)) (string, error) {
	if _, err := os.Stat(filepath.Join(checkout, "cmd", "minikcm")); err != nil {
		return "", fmt.Errorf("%s is a folder, but not in a checkout of minikcm: %w", helperModule, err)
	}
	pathHash := sha256.Sum256([]byte(checkout))
	dir := filepath.Join(cache, fmt.Sprintf("checkout-%x", pathHash[:8]))
	unlock, err := lockFolder(ctx, dir)
	if err != nil {
		return "", err
	}
	defer unlock()
	program := filepath.Join(dir, "minikcm")
	if _, err := os.Stat(program); err != nil {
		log(fmt.Sprintf("Building minikcm from %s into %s. The first time can take minutes.", checkout, dir))
	}
	if _, err := runGo(ctx, checkout, buildEnv(), "build", "-ldflags=-s -w", "-o", program, programPackage); err != nil {
		return "", fmt.Errorf("building minikcm in %s: %w", checkout, err)
	}
	return program, nil
}

// buildEnv overrides the settings that are meant for the user's own module, such as -mod=vendor or another platform.
func buildEnv() []string {
	return []string{"GOFLAGS=-trimpath -buildvcs=false", "GOWORK=off", "CGO_ENABLED=0", "GOOS=" + runtime.GOOS, "GOARCH=" + runtime.GOARCH}
}

func runGo(ctx context.Context, dir string, env []string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), env...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w\n%s", args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return output, nil
}
