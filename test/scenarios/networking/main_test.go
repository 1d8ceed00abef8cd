// Package networking covers Endpoints, EndpointSlices, ServiceCIDRs and the Nodes' pod CIDRs.
package networking

import (
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
