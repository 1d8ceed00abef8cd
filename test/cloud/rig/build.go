// Package rig builds the hosts of the test provider, and runs them on a lab cluster as a cloud's manifests would.
package rig

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/programs"
)

// Program is a main that links the test provider, by its folder in hosts.
type Program string

// The programs.
const (
	Ours     Program = "ours"
	Joined   Program = "joined"
	Upstream Program = "upstream"
)

// Subject is the host under test: upstream's with MANAGER=upstream, and otherwise ours.
func Subject() Program {
	if lab.OnUpstream() {
		return Upstream
	}
	return Ours
}

var built = map[Program]func() string{
	Ours: sync.OnceValue(Ours.mustBuild), Joined: sync.OnceValue(Joined.mustBuild), Upstream: sync.OnceValue(Upstream.mustBuild),
}

// Path is the program's binary. The first call builds it, and ends the process if that fails.
func (p Program) Path() string { return built[p]() }

func (p Program) mustBuild() string {
	bin := filepath.Join(lab.Root(), "bin", "cloud-hosts", string(p))
	if err := p.build(bin); err != nil {
		fmt.Fprintln(os.Stderr, "rig:", err)
		os.Exit(2)
	}
	return bin
}

func (p Program) build(bin string) error {
	unlock, err := programs.Lock(filepath.Join(filepath.Dir(bin), ".lock"), os.Stderr)
	if err != nil {
		return err
	}
	defer unlock()
	dir := filepath.Join("test", "cloud", "hosts", string(p))
	command := []string{"go", "build", "-trimpath", "-ldflags=-s -w", "-o", bin, "."}
	return programs.Run(context.Background(), os.Stderr, "building "+dir, filepath.Join(lab.Root(), dir), command...)
}
