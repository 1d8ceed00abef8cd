// Sabotage shows that the torture campaign can fail. It builds the manager without each safeguard in
// turn, leaving the checkout as it is, and runs the part of the campaign that should notice.
// Arguments name the safeguards to take out; without any, it takes out all.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/minikcm/minikcm/test/lab"
)

func main() {
	seed := flag.String("seed", "1", "the campaign's")
	flag.Parse()
	if err := run(*seed, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "sabotage:", err)
		os.Exit(1)
	}
}

func run(seed string, only []string) error {
	for _, name := range only {
		if !slices.ContainsFunc(safeguards, func(s safeguard) bool { return s.name == name }) {
			return fmt.Errorf("no safeguard is called %q", name)
		}
	}
	dir, err := os.MkdirTemp("", "sabotage-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	campaign := filepath.Join(dir, "campaign")
	if err := goTool("-C", "test", "test", "-c", "-o", campaign, "./torture"); err != nil {
		return err
	}
	var missed error
	for _, s := range slices.CompactFunc(slices.Clone(safeguards), func(a, b safeguard) bool { return a.name == b.name }) {
		if len(only) > 0 && !slices.Contains(only, s.name) {
			continue
		}
		manager, err := buildWithout(s.name, dir)
		if err != nil {
			return fmt.Errorf("taking out %s: %w", s.name, err)
		}
		try := func(manager string) ([]byte, error) {
			cmd := exec.Command(campaign, "-seed", seed, "-recovery", "45s", "-test.run", s.part)
			cmd.Env = append(os.Environ(), "MANAGER="+manager)
			return cmd.CombinedOutput()
		}
		out, err := try(manager)
		switch verdict := complaint.FindSubmatch(out); {
		case err == nil:
			fmt.Printf("MISSED %s\n", s.name)
			missed = errors.Join(missed, fmt.Errorf("%s passes without %s", s.part, s.name))
		case verdict == nil:
			return fmt.Errorf("the campaign did not run: %w\n%s", err, out)
		default:
			if !bytes.Contains(out, []byte("invariants were broken")) { // A busy machine can cause a timeout too.
				if out, err := try(lab.Subject()); err != nil {
					return fmt.Errorf("%s fails with %s in place, too: %w\n%s", s.part, s.name, err, out)
				}
			}
			fmt.Printf("caught %s: %s\n", s.name, strings.Join(strings.Fields(string(verdict[1])), " "))
		}
	}
	return missed
}

// complaint finds what the campaign saw, with its first detail.
var complaint = regexp.MustCompile(`_test\.go:\d+: ((?:invariants were broken|after \S+ it is still not true).*\n.*)`)

func (s safeguard) gut() (path string, source []byte, err error) {
	path = filepath.Join(lab.Root(), s.file)
	if source, err = os.ReadFile(path); err != nil {
		return "", nil, err
	}
	if n := strings.Count(string(source), s.text); n != 1 {
		return "", nil, fmt.Errorf("%s has %q %d times, not once", s.file, s.text, n)
	}
	return path, []byte(strings.Replace(string(source), s.text, s.gutted, 1)), nil
}

func buildWithout(name, dir string) (manager string, err error) {
	gutted := map[string]string{} // by the path of the file that each stands in for
	for i, s := range safeguards {
		if s.name != name {
			continue
		}
		path, source, err := s.gut()
		if err != nil {
			return "", err
		}
		gutted[path] = filepath.Join(dir, fmt.Sprintf("gutted%d.go", i))
		if err := os.WriteFile(gutted[path], source, 0o600); err != nil {
			return "", err
		}
	}
	overlay, manager := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "minikcm")
	replacements, err := json.Marshal(map[string]map[string]string{"Replace": gutted})
	if err := errors.Join(err, os.WriteFile(overlay, replacements, 0o600)); err != nil {
		return "", err
	}
	return manager, goTool("build", "-overlay", overlay, "-ldflags=-s -w", "-o", manager, "./cmd/minikcm")
}

func goTool(args ...string) error {
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = lab.Root(), os.Stderr
	return cmd.Run()
}
