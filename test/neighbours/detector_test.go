package neighbours

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"time"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

const (
	// diskProblem is the type of the condition that the detector keeps.
	diskProblem = "DiskProblem"
	// wholeProblem is a template of every field of that condition.
	wholeProblem = `{.status.conditions[?(@.type=="` + diskProblem + `")]}`
	// problemHeartbeat is a template of the time at which the detector last wrote it.
	problemHeartbeat = `{.status.conditions[?(@.type=="` + diskProblem + `")].lastHeartbeatTime}`
)

// A detector is the node problem detector of one node. Its one plugin reports a broken disk while a file exists.
type detector struct {
	scene.Scene
	node   string
	marker string
}

// startDetector returns once the node has the detector's condition. The detector writes it when it changes, and at each heartbeat.
func startDetector(s scene.Scene, bin, node string, heartbeat time.Duration) *detector {
	s.T.Helper()
	d := &detector{Scene: s, node: "node/" + node, marker: s.Path(s.Expand(node) + ".broken")}
	// A plugin exits with 0 for health and with 1 for a problem.
	config := s.Write(s.Expand(node)+".json", s.ToJSON(fmt.Sprintf(`plugin: custom, source: disk-monitor,
		pluginConfig: {invoke_interval: 1s, timeout: 60s},
		conditions: [{type: %[1]s, reason: DiskIsSound, message: the disk is sound}],
		rules: [{type: permanent, condition: %[1]s, reason: DiskIsBroken, path: /bin/sh, args: [-c, 'test ! -e "$0"', %[2]q]}]`, diskProblem, d.marker)))
	access := url.Values{"inClusterConfig": {"false"}, "auth": {adminKubeconfig(s)}}
	launch(s, exec.Command(bin, "--hostname-override="+s.Expand(node), "--apiserver-override=https://"+s.Addr()+"?"+access.Encode(),
		"--config.custom-plugin-monitor="+config, fmt.Sprint("--k8s-exporter-heartbeat-period=", heartbeat), "--port=0", "--prometheus-port=0"))
	lab.Within(s.T, lab.Startup, "the detector has reported", s.Shows(d.node, scene.Condition(diskProblem), "False DiskIsSound"))
	return d
}

// breakDisk has the detector report the problem, and returns the whole condition as it was written.
func (d *detector) breakDisk() string {
	d.T.Helper()
	lab.Must(d.T, os.WriteFile(d.marker, nil, 0o600))
	d.Await(d.node, scene.Condition(diskProblem), "True DiskIsBroken")
	return d.Read(d.node, wholeProblem)
}

// mendDisk has the detector report that the problem is over, and returns the whole condition as it was written.
func (d *detector) mendDisk() string {
	d.T.Helper()
	lab.Must(d.T, os.Remove(d.marker))
	d.Await(d.node, scene.Condition(diskProblem), "False DiskIsSound")
	return d.Read(d.node, wholeProblem)
}
