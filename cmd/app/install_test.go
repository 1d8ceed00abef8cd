package app

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestInstallReplacesAFileAndLeavesNothingElse(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "kube controller manager"), filepath.Join(t.TempDir(), "link")
	if err := os.WriteFile(path, []byte("old"), 0o400); err != nil {
		t.Fatal(err)
	}
	if err := os.Link(path, link); err != nil { // It stands for a process that runs the old program.
		t.Fatal(err)
	}
	if out, status := output(t, "install", path); status != 0 {
		t.Fatalf("status %d: %s", status, out)
	}
	program, _ := os.ReadFile(os.Args[0])
	installed, _ := os.ReadFile(path)
	old, _ := os.ReadFile(link)
	if len(program) == 0 || !bytes.Equal(installed, program) || string(old) != "old" {
		t.Errorf("the copy has %d of %d bytes, and the old file %d", len(installed), len(program), len(old))
	}
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o755 {
		t.Errorf("the copy is %v (%v)", info, err)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the folder has %v", entries)
	}
}

func TestInstallNamesWhatIsWrong(t *testing.T) {
	dir := t.TempDir()
	for want, args := range map[string][]string{
		"takes one argument":              {},
		"the path that the program":       {"a", "b"},
		"is a folder":                     {dir},
		"no such file or directory":       {filepath.Join(dir, "missing", "manager")},
		"minikcm-typecheck: no such file": {"--companion", filepath.Join(dir, "manager")},
	} {
		if got, status := output(t, append([]string{"install"}, args...)...); status != 1 || !strings.Contains(got, want) {
			t.Errorf("%q: got status %d and %q, want %q", args, status, got, want)
		}
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 0 {
		t.Errorf("the failures have left %v", entries)
	}
}
