package simulation

import (
	"os"
	"strings"
	"testing"

	"github.com/minikcm/minikcm/simtest"
	"github.com/minikcm/minikcm/test/lab"
)

func TestTheHelperPassesOnTheProgramsReason(t *testing.T) {
	c := bareCluster(t)
	kubeconfig := lab.OK(os.ReadFile(c.Path("admin.conf")))(t)
	simulate(t, c)
	for flag, reason := range map[string]string{
		"--nodes=3": "another simulation",
		"--nodes=0": "--nodes",
		"--nodez=3": "unknown flag",
	} {
		second, err := simtest.Launch(t.Context(), kubeconfig, nil, flag)
		if err == nil {
			t.Errorf("a second simulation has started with %s, and stops with the error %v", flag, second.Stop())
		} else if !strings.Contains(err.Error(), reason) {
			t.Errorf("with %s, the error lacks %q: %v", flag, reason, err)
		}
	}
}
