// Package identity covers ServiceAccounts, tokens, certificates and aggregated ClusterRoles.
package identity

import (
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
