package neighbours

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/programs"
	"github.com/minikcm/minikcm/test/scene"
)

// find returns the path of a neighbour, and builds it on first use. A scenario calls it before it turns parallel,
// so that the builds run one at a time, and before any cluster.
func find(t *testing.T, n programs.Neighbour) string {
	t.Helper()
	return lab.OK(programs.FindNeighbour(t.Context(), os.Stderr, n))(t)
}

// launch runs a neighbour until the test ends, and shows the end of its log if the test fails.
// It inherits no environment, so that no proxy, kubeconfig or cloud setting of the user's can lead it off loopback.
func launch(s scene.Scene, cmd *exec.Cmd) *lab.Process {
	cmd.Dir = s.Dir
	cmd.Env = append(cmd.Env, "HOME="+s.Dir)
	process := s.Spawn(cmd)
	s.T.Cleanup(func() {
		process.Kill()
		if s.T.Failed() {
			s.T.Logf("%s ends:\n%s", filepath.Base(process.LogFile), process.LogTail(15))
		}
	})
	return process
}

// awaitLog waits until a neighbour has printed some text, which is the only sign that some give of having started.
func awaitLog(s scene.Scene, process *lab.Process, text string) {
	s.T.Helper()
	lab.Within(s.T, lab.Startup, filepath.Base(process.LogFile)+" says "+text, func() error {
		return lab.Want(strings.Contains(process.Log(), text), "%s", process.LogTail(1))
	})
}

// adminKubeconfig is what every neighbour connects with. Their rights are not under test, and the manager's are.
func adminKubeconfig(s scene.Scene) string { return s.Path("admin.conf") }

// expectStockRights fails the test if RBAC has forbidden minikcm any request.
func expectStockRights(s scene.Scene) {
	s.T.Helper()
	if !lab.OnUpstream() {
		lab.Must(s.T, s.CheckRights())
	}
}
