package programs

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
)

// FindPrometheus returns a folder with prometheus and promtool, which it installs into the user's cache on first use.
func FindPrometheus(ctx context.Context, progress io.Writer) (string, error) {
	return source{name: "prometheus", holds: []string{"prometheus", "promtool"}, install: installPrometheus}.cached(ctx, progress)
}

// installPrometheus unpacks Debian's packages where apt has them, which takes seconds and no root. Elsewhere it builds them.
func installPrometheus(ctx context.Context, dir string, progress io.Writer) error {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	if _, err := exec.LookPath("apt-get"); err == nil {
		// promtool has a package of its own only from Debian 13 on.
		const unpack = `apt-get download prometheus && { apt-get download promtool || true; } && for deb in *.deb; do dpkg -x "$deb" .; done && ln -s usr/bin bin`
		if err = Run(ctx, progress, "unpacking Debian's Prometheus", dir, "sh", "-c", unpack); err == nil {
			return nil
		}
		fmt.Fprintln(progress, err)
	}
	const module, withoutClouds = "github.com/prometheus/prometheus", "remove_all_sd"
	return buildFromModule(ctx, progress, dir, "v0.310.0", withoutClouds,
		map[string]string{"prometheus": module + "/cmd/prometheus", "promtool": module + "/cmd/promtool"})
}
