package app

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strconv"

	"github.com/spf13/cobra"
	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/minikcm/minikcm/internal/base/version"
)

// versionFlag is "true", "false", "raw", or a release, which upstream would report as its own.
type versionFlag string

func (v *versionFlag) Type() string   { return "bool" }
func (v *versionFlag) String() string { return string(*v) }

func (v *versionFlag) Set(s string) error {
	if on, err := strconv.ParseBool(s); err == nil {
		s = strconv.FormatBool(on)
	} else if _, err := utilversion.ParseSemantic(s); err != nil && s != "raw" {
		return errors.New("it must be true, false or raw")
	}
	*v = versionFlag(s)
	return nil
}

// print writes the version if the flag asks for it, and reports whether it did.
func (v *versionFlag) print(out io.Writer) bool {
	switch *v {
	case "true":
		// Hosts take the first X.Y.Z for the release of Kubernetes, and choose their flags by it.
		fmt.Fprintf(out, "Kubernetes %s+minikcm.%s\n", version.Kubernetes, version.Number)
	case "raw":
		fmt.Fprintf(out, "version=%s kubernetes=%s commit=%s go=%s platform=%s\n",
			version.Number, version.Kubernetes, cmp.Or(version.Commit(), "unknown"), runtime.Version(), version.Platform)
	default:
		return false
	}
	return true
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print minikcm's version, and the Kubernetes releases that it serves",
		Example: "  minikcm version",
		Args:    refuseArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(cmd.OutOrStdout(),
				"minikcm %s\nIt serves Kubernetes 1.%d to 1.%d, and behaves as kube-controller-manager %s.\n",
				version.Number, version.OldestTested, version.NewestTested, version.Kubernetes)
			return err
		},
	}
}
