// Package version says which minikcm this is, and which Kubernetes release it implements.
package version

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// The release of kube-controller-manager whose flags and behaviour minikcm has.
const (
	KubernetesMajor = "1"
	KubernetesMinor = "37"
	Kubernetes      = "v" + KubernetesMajor + "." + KubernetesMinor + ".2"
)

// The minor releases of the oldest and newest API servers that the scenarios have been run on.
const (
	OldestTested = 31
	NewestTested = 37
)

// Platform is the system that the binary was built for.
const Platform = runtime.GOOS + "/" + runtime.GOARCH

// Number is minikcm's own version. It is a variable so that a packager can set it with -ldflags=-X.
var Number = "0.2.0"

// Commit returns the revision that the binary was built from, or "" if the build has no VCS stamp.
func Commit() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range build.Settings {
			if setting.Key == "vcs.revision" {
				return setting.Value
			}
		}
	}
	return ""
}

// The programs of Kubernetes that minikcm can stand in for.
const (
	Manager      = "kube-controller-manager"
	CloudManager = "cloud-controller-manager"
)

// UserAgent starts with upstream's name because the API server names field managers after it,
// and objects should not gain a second manager when a cluster moves over.
func UserAgent(component string) string {
	return fmt.Sprintf("%s/%s (%s) minikcm/%s", component, Kubernetes, Platform, Number)
}
