package lab

import (
	"os"
	"testing"
)

// These calls come first in a test or subtest, and skip it where it cannot pass or takes too long.

// BeyondUpstream marks what kube-controller-manager fails. It is skipped when that is the manager under test, unless LAB_BEYOND is set.
func BeyondUpstream(t *testing.T) {
	t.Helper()
	if OnUpstream() && os.Getenv("LAB_BEYOND") == "" {
		t.Skip("the manager under test is upstream's")
	}
}

// NeedsUpstream marks a scenario that runs kube-controller-manager too.
func NeedsUpstream(t *testing.T) {
	t.Helper()
	if !HasUpstream() {
		t.Skip("kube-controller-manager is not installed")
	}
}

// NeedsScheduler marks a scenario for which the lab's own placement of pods will not do.
func NeedsScheduler(t *testing.T) {
	t.Helper()
	if !hasTool("kube-scheduler") {
		t.Skip("kube-scheduler is not installed")
	}
}

// NeedsEtcd marks a scenario that does not hold when kine stands in for etcd.
func NeedsEtcd(t *testing.T) {
	t.Helper()
	if OnKine() {
		t.Skip("the store is kine")
	}
}

// Since marks a scenario that needs an API server of at least a release: 34 for 1.34.
func Since(t *testing.T, minor int) {
	t.Helper()
	if Minor() < minor {
		t.Skipf("the API server is older than 1.%d", minor)
	}
}

// Slow marks a scenario that make test leaves out, by go test's -short, and that make scenarios runs.
func Slow(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it is slow: make scenarios runs it")
	}
}
