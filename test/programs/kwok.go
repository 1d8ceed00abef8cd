package programs

import (
	"context"
	"io"
)

const kwokVersion = "v0.8.0"

var kwok = source{name: "kwok-" + kwokVersion, holds: []string{"kwok", "kwokctl"}, install: installKwok}

// FindKwok returns the folder that holds kwok and kwokctl. It builds them on first use.
func FindKwok(ctx context.Context, progress io.Writer) (string, error) {
	return kwok.cached(ctx, progress)
}

func installKwok(ctx context.Context, dir string, progress io.Writer) error {
	commands := map[string]string{"kwok": "sigs.k8s.io/kwok/cmd/kwok", "kwokctl": "sigs.k8s.io/kwok/cmd/kwokctl"}
	return buildFromModule(ctx, progress, dir, kwokVersion, "", commands)
}
