package main

import (
	"archive/tar"
	"fmt"
	"os"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
)

// naming returns the annotations by which containerd, Docker, Podman and skopeo name an imported image.
func naming(image string) (map[string]string, error) {
	tag, err := name.NewTag(image)
	if err != nil {
		return nil, fmt.Errorf("-name: %w", err)
	}
	// A kubelet finds an image only under its full name, in containerd's spelling.
	registry := tag.RegistryStr()
	if registry == name.DefaultRegistry {
		registry = "docker.io"
	}
	full := registry + "/" + tag.RepositoryStr() + ":" + tag.TagStr()
	return map[string]string{"io.containerd.image.name": full, "org.opencontainers.image.ref.name": full}, nil
}

func writeArchive(output string, index v1.ImageIndex, namings []map[string]string) error {
	dir, err := os.MkdirTemp("", "minikcm-image-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	folder, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	for _, annotations := range namings {
		if err := folder.AppendIndex(index, layout.WithAnnotations(annotations)); err != nil {
			return err
		}
	}
	archive, err := pack(func(w *tar.Writer) error { return addTree(w, "", os.DirFS(dir)) })
	if err != nil {
		return err
	}
	return os.WriteFile(output, archive, 0o644)
}
