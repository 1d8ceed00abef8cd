package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// assemble makes an image of each binary, with the companion that lies beside it. They share one layer of time zones, which CronJobs need.
func assemble(zoneinfo string, binaries []string) (v1.ImageIndex, error) {
	zones, err := zoneLayer(zoneinfo)
	if err != nil {
		return nil, fmt.Errorf("reading time zones: %w", err)
	}
	var index v1.ImageIndex = empty.Index
	for _, binary := range binaries {
		platform, err := platformOf(binary)
		if err != nil {
			return nil, err
		}
		image, err := imageOf(binary, platform, zones)
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	return index, nil
}

func platformOf(binary string) (v1.Platform, error) {
	info, err := buildinfo.ReadFile(binary)
	if err != nil {
		return v1.Platform{}, err
	}
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	if settings["GOOS"] != "linux" || settings["CGO_ENABLED"] != "0" {
		return v1.Platform{}, fmt.Errorf("%s: the image has no libc, so build with GOOS=linux and CGO_ENABLED=0", binary)
	}
	return v1.Platform{OS: "linux", Architecture: settings["GOARCH"]}, nil
}

func imageOf(binary string, platform v1.Platform, zones v1.Layer) (v1.Image, error) {
	program, err := os.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	companion, err := os.ReadFile(binary + "-typecheck")
	if err != nil {
		return nil, err
	}
	programs, err := layer(func(w *tar.Writer) error {
		return errors.Join(
			addFolders(w, "usr", "usr/local", "usr/local/bin"),
			addFile(w, "usr/local/bin/minikcm", 0o755, program),
			addFile(w, "usr/local/bin/minikcm-typecheck", 0o755, companion),
			w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: "usr/local/bin/kube-controller-manager", Linkname: "minikcm", Mode: 0o777}),
		)
	})
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, RootFS: v1.RootFS{Type: "layers"},
		// No User: kubeadm's pod names none, and its keys are root's alone. Any other user works too.
		Config: v1.Config{Entrypoint: []string{"/usr/local/bin/minikcm"}, Env: []string{"PATH=/usr/local/bin"}},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, zones, programs)
}

func zoneLayer(zoneinfo string) (v1.Layer, error) {
	zones, err := zip.OpenReader(zoneinfo)
	if err != nil {
		return nil, err
	}
	defer zones.Close()
	return layer(func(w *tar.Writer) error {
		return errors.Join(addFolders(w, "usr", "usr/share"), addTree(w, "usr/share/zoneinfo", zones))
	})
}

func layer(fill func(*tar.Writer) error) (v1.Layer, error) {
	content, err := pack(fill)
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressionLevel(6), tarball.WithCompressedCaching)
}

func pack(fill func(*tar.Writer) error) ([]byte, error) {
	var content bytes.Buffer
	w := tar.NewWriter(&content)
	err := errors.Join(fill(w), w.Close())
	return content.Bytes(), err
}

// addTree differs from tar.Writer.AddFS in leaving out owners and times, and in letting any user read.
func addTree(w *tar.Writer, under string, tree fs.FS) error {
	return fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return addFolders(w, path.Join(under, name))
		}
		content, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		return addFile(w, path.Join(under, name), 0o644, content)
	})
}

func addFolders(w *tar.Writer, names ...string) (err error) {
	for _, name := range names {
		err = errors.Join(err, w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755}))
	}
	return err
}

func addFile(w *tar.Writer, name string, mode int64, content []byte) error {
	if err := w.WriteHeader(&tar.Header{Name: name, Mode: mode, Size: int64(len(content))}); err != nil {
		return err
	}
	_, err := w.Write(content)
	return err
}
