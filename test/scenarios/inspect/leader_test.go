package inspect

import (
	"testing"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// No manager runs here. The Lease and the static pod are as kube-controller-manager and its kubelet would write them.
func TestWhatIsKnownOfAnotherManager(t *testing.T) {
	lab.BeyondUpstream(t)
	c := scene.Private(t)
	s := stage{Scene: scene.At(t, c, "kube-system"), reader: newReader(t, c)}
	s.Eventually("there is no Lease", lab.All(
		s.says("status", 2, "There is no Lease"), s.says("status --leader-elect=false", 0, "without a Lease")))

	s.add(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}`)
	s.add(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: kube-controller-manager},
  spec: {holderIdentity: control_1234, leaseDurationSeconds: 2000000000, renewTime: "2020-01-01T00:00:00.000000Z"}}`)
	scene.Create(t, c, "", `{apiVersion: v1, kind: Node, metadata: {name: lost},
  spec: {taints: [{key: node.kubernetes.io/unreachable, effect: NoExecute, timeAdded: "2100-01-01T00:00:00Z"}]}}`)
	scene.NewPod(t, c, s.NS, "tenant", "web", "", "nodeName: lost")
	lab.Must(t, s.says("status", 0, "kube-controller-manager (control_1234) leads")())
	s.names("pod/tenant", "2100-01-01T00:05:01Z (if the manager has the default settings)")
	s.names("pod/tenant --pod-eviction-timeout=1m", "2100-01-01T00:01:01Z\n")

	s.add(`{apiVersion: v1, kind: Pod, metadata: {name: kube-controller-manager-control}, spec: {containers: [{name: manager, image: manager,
  command: [kube-controller-manager, "--controllers=*,-deployment", --root-ca-file=/absent, --pod-eviction-timeout=30s]}]}}`)
	s.Apply(scene.Deployment("web", "web", "replicas: 1"))
	s.names("pod/tenant", "2100-01-01T00:00:31Z\n")
	s.names("deploy/web", "deployment-controller, which the leading manager does not run")

	s.Patch("lease/kube-controller-manager", "spec: {leaseDurationSeconds: 15}")
	lab.Must(t, s.says("status", 2, "Nobody leads", "last renewed")())
	s.names("pod/tenant", "Nobody leads", "(if a manager leads by then)")
}
