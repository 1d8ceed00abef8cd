// Package releases covers what differs between the releases of Kubernetes, on a cluster that has its release's gates turned on.
package releases

import (
	"strings"
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

// gatesSince holds the gates that these scenarios need, by the first release on which they run.
var gatesSince = map[int][]string{
	35: {"ClusterTrustBundle", "ClusterTrustBundleProjection", "PodCertificateRequest", "StorageVersionMigrator", "DRADeviceTaints", "StorageVersionAPI"},
	36: {"DRADeviceTaintRules", "GenericWorkload", "DRAResourcePoolStatus"},
	37: {"WorkloadWithJob", "DRAWorkloadResourceClaims", "StatefulSetRecreateStrategy"},
}

func TestMain(m *testing.M) {
	var settings []string
	for minor, gates := range gatesSince {
		for _, gate := range gates {
			if minor <= lab.Minor() {
				settings = append(settings, gate+"=true")
			}
		}
	}
	if len(settings) > 0 {
		gates := "--feature-gates=" + strings.Join(settings, ",")
		lab.SharedFlags.APIServer = []string{gates, "--runtime-config=api/all=true"}
		lab.SharedFlags.Manager = []string{gates}
	}
	lab.SharedFlags.Manager = append(lab.SharedFlags.Manager, "--controllers=*,selinux-warning-controller")
	lab.Main(m)
}
