// Package scenarios runs a host of the test provider on a real API server, as a black box.
package scenarios

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/test/cloud/rig"
)

func TestMain(m *testing.M) {
	// Scenarios mostly wait, so the number of cores is too low a default.
	if err := flag.Set("test.parallel", fmt.Sprint(mostClusters)); err != nil {
		panic(err)
	}
	flag.Parse()
	klog.SetLogger(klog.New(nil))
	rig.Subject().Path() // This builds it before any scenario's clock runs.
	code := m.Run()
	stopClusters()
	os.Exit(code)
}
