package simtest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// packageDir is where go test started this process, and so lies in the user's module. A test may change the working folder later.
var packageDir, _ = os.Getwd()

// built remembers the program that this process has built, so that only its first simulation waits for the go command.
var built struct {
	sync.Mutex
	program string
}

// findProgram returns the absolute path of minikcm. The package's comment gives the order of the search.
func findProgram(ctx context.Context, log func(line string)) (string, error) {
	if named := os.Getenv("TEST_ASSET_MINIKCM"); named != "" {
		program, err := executable(named)
		if err != nil {
			return "", fmt.Errorf("TEST_ASSET_MINIKCM: %w", err)
		}
		return program, nil
	}
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		if program, err := executable(filepath.Join(assets, "minikcm")); err == nil {
			return program, nil
		}
	}

	built.Lock()
	defer built.Unlock()
	if built.program == "" {
		program, err := build(ctx, packageDir, log)
		if err != nil {
			return "", fmt.Errorf("%w\nTo use a program that is already built, set TEST_ASSET_MINIKCM to its path", err)
		}
		built.program = program
	}
	return built.program, nil
}

func executable(path string) (string, error) {
	found, err := exec.LookPath(path)
	if err != nil {
		return "", err
	}
	return filepath.Abs(found)
}
