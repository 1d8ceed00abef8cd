package programs

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

const kineVersion = "v0.17.8"

var kine = source{
	name:  "kine-" + kineVersion,
	holds: []string{"kine"},
	install: func(ctx context.Context, dir string, progress io.Writer) error {
		return buildFromModule(ctx, progress, dir, kineVersion, "", map[string]string{"kine": "github.com/k3s-io/kine"})
	},
}

// FindKine returns the path of kine if STORE asks for it in place of etcd, and otherwise "". It builds kine on first use.
func FindKine(ctx context.Context, progress io.Writer) (string, error) {
	switch store := os.Getenv("STORE"); store {
	case "", "etcd":
		return "", nil
	case "kine":
		bin, err := kine.cached(ctx, progress)
		return filepath.Join(bin, "kine"), err
	default:
		return "", fmt.Errorf("STORE is %q, and must be etcd or kine", store)
	}
}
