package programs

import (
	"context"
	"io"
	"os"
	"path/filepath"
)

const (
	provisionerVersion     = "v6.4.1"
	resizerVersion         = "v2.3.1"
	mockDriverVersion      = "v4.2.0" // Version 5 of csi-test has no mock driver.
	metricsServerVersion   = "v0.8.1"
	problemDetectorVersion = "v1.34.0"
)

// A Neighbour is a program that real clusters run beside the controller manager. Its value is the name of its binary.
type Neighbour string

// These are the neighbours that [FindNeighbour] builds.
const (
	CSIProvisioner      Neighbour = "csi-provisioner"
	CSIResizer          Neighbour = "csi-resizer"
	CSIMockDriver       Neighbour = "mock-driver"
	MetricsServer       Neighbour = "metrics-server"
	NodeProblemDetector Neighbour = "node-problem-detector"
)

// onlyCustomPlugins leaves out the detector's cloud exporter, which asks a metadata server, and the monitors that read the host.
const onlyCustomPlugins = "disable_stackdriver_exporter,disable_system_stats_monitor,disable_system_log_monitor"

var csiSidecars = source{
	name:    "csi-provisioner-" + provisionerVersion + "-resizer-" + resizerVersion,
	holds:   []string{string(CSIProvisioner), string(CSIResizer)},
	install: buildSidecars,
}

var neighbours = map[Neighbour]source{
	CSIProvisioner:      csiSidecars,
	CSIResizer:          csiSidecars,
	CSIMockDriver:       CSIMockDriver.from("github.com/kubernetes-csi/csi-test/v4/cmd/mock-driver", mockDriverVersion, ""),
	MetricsServer:       MetricsServer.from("sigs.k8s.io/metrics-server/cmd/metrics-server", metricsServerVersion, ""),
	NodeProblemDetector: NodeProblemDetector.from("k8s.io/node-problem-detector/cmd/nodeproblemdetector", problemDetectorVersion, onlyCustomPlugins),
}

// FindNeighbour returns the path of a neighbour, which it builds into the user's cache on first use.
func FindNeighbour(ctx context.Context, progress io.Writer, n Neighbour) (string, error) {
	bin, err := neighbours[n].cached(ctx, progress)
	return filepath.Join(bin, string(n)), err
}

// from is the source of a neighbour that is built alone.
func (n Neighbour) from(command, version, tags string) source {
	return source{
		name:  string(n) + "-" + version,
		holds: []string{string(n)},
		install: func(ctx context.Context, dir string, progress io.Writer) error {
			return buildFromModule(ctx, progress, dir, version, tags, map[string]string{string(n): command})
		},
	}
}

// buildSidecars builds the provisioner and the resizer together, so that their common libraries are compiled once.
func buildSidecars(ctx context.Context, dir string, progress io.Writer) error {
	const (
		provisioner = "github.com/kubernetes-csi/external-provisioner/v6/cmd/csi-provisioner"
		resizer     = "github.com/kubernetes-csi/external-resizer/v2/cmd/csi-resizer"
	)
	module := filepath.Join(dir, "build")
	if err := os.MkdirAll(module, 0o750); err != nil {
		return err
	}
	for _, step := range [][]string{
		{"go", "mod", "init", "build"},
		{"go", "get", "-tool", provisioner + "@" + provisionerVersion, resizer + "@" + resizerVersion},
		{"go", "build", "-trimpath", "-o", filepath.Join(dir, "bin") + string(filepath.Separator), provisioner, resizer},
	} {
		if err := Run(ctx, progress, "building the CSI provisioner and resizer", module, step...); err != nil {
			return err
		}
	}
	return nil
}
