package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func ok[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func command(t *testing.T, env []string, words ...string) string {
	t.Helper()
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Env = append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", words, err, out)
	}
	return strings.TrimSpace(string(out))
}

func TestNamesAreThoseThatAKubeletAsksFor(t *testing.T) {
	for given, want := range map[string]string{
		"localhost/minikcm:local":         "localhost/minikcm:local",
		"example.com:5000/a/minikcm:v1.2": "example.com:5000/a/minikcm:v1.2",
		"minikcm:1":                       "docker.io/library/minikcm:1",
		"team/minikcm":                    "docker.io/team/minikcm:latest",
		"Not A Name":                      "",
	} {
		annotations, err := naming(given)
		if got := annotations["io.containerd.image.name"]; got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q and %v, want %q", given, got, err, want)
		}
	}
}

func TestArchive(t *testing.T) {
	dir := t.TempDir()
	source, binary, archive := filepath.Join(dir, "main.go"), filepath.Join(dir, "program"), filepath.Join(dir, "image.tar")
	zoneinfo := filepath.Join(command(t, nil, "go", "env", "GOROOT"), "lib/time/zoneinfo.zip")
	ok(0, os.WriteFile(source, []byte("package main\nfunc main() {}\n"), 0o600))
	command(t, []string{"CGO_ENABLED=0", "GOOS=linux", "GOARCH=arm64"}, "go", "build", "-o", binary, source)
	ok(0, os.Link(binary, binary+"-typecheck"))
	for _, output := range []string{archive, archive + ".again"} {
		ok(0, run([]string{"example.com/minikcm:v1.37.2", "example.com/minikcm:v1.36.3"}, zoneinfo, output, []string{binary}))
	}
	if !bytes.Equal(ok(os.ReadFile(archive)), ok(os.ReadFile(archive+".again"))) {
		t.Error("two runs gave different archives")
	}

	command(t, nil, "tar", "-C", dir, "-xf", archive)
	top := ok(layout.ImageIndexFromPath(dir))
	tags := ok(top.IndexManifest()).Manifests
	if len(tags) != 2 || tags[0].Digest != tags[1].Digest || tags[1].Annotations["io.containerd.image.name"] != "example.com/minikcm:v1.36.3" {
		t.Fatalf("the archive has the images %+v", tags)
	}
	index := ok(top.ImageIndex(tags[0].Digest))
	if err := validate.Index(index); err != nil {
		t.Fatal(err)
	}
	entry := ok(index.IndexManifest()).Manifests[0]
	if got := entry.Platform.String(); got != "linux/arm64" {
		t.Errorf("the platform is %s", got)
	}

	files := map[string][]byte{}
	for r := tar.NewReader(mutate.Extract(ok(index.Image(entry.Digest)))); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if ok(header, err).Mode&0o004 == 0 {
			t.Errorf("only some users can read %s", header.Name)
		}
		files[header.Name] = append(ok(io.ReadAll(r)), header.Linkname...)
	}
	if !bytes.Equal(files["usr/local/bin/minikcm"], ok(os.ReadFile(binary))) || string(files["usr/local/bin/kube-controller-manager"]) != "minikcm" {
		t.Error("the binary is not there under both names")
	}
	if len(files["usr/local/bin/minikcm-typecheck"]) == 0 {
		t.Error("the companion is not beside it")
	}
	if _, err := time.LoadLocationFromTZData("Europe/Paris", files["usr/share/zoneinfo/Europe/Paris"]); err != nil {
		t.Errorf("time zones: %v", err)
	}
}
