package takeover

import (
	"testing"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// A backup has the workloads' manifests and their pods, but no status, ControllerRevisions or ReplicaSets.
// One manager made the pods, the other meets them after the restore, and then the first takes over again.
func TestRestoreWithoutRevisions(t *testing.T) {
	lab.Slow(t)
	lab.NeedsUpstream(t)
	c := scene.PrivateWithScheduler(t)
	all := []string{"deploy/web", "sts/db", "ds/agent"}
	apps := func(image string) string {
		return scene.Deployment("web", image, "replicas: 2") + scene.StatefulSet("db", image, "replicas: 2") + scene.DaemonSet("agent",
			image, "", scene.OnNode0)
	}
	directions(t, func(t *testing.T, from, to string) {
		first := c.ManageWith(t, from)
		same, changed := scene.Fresh(t, c), scene.Fresh(t, c)
		for _, s := range []scene.Scene{same, changed} {
			// The second template gives the daemon pods a generation that a DaemonSet made from its manifest does not have.
			s.Apply(apps("v1"))
			s.AwaitRollout(all...)
			s.Apply(apps("v2"))
			s.AwaitRollout(all...)
			s.AwaitValue("the images", "v2 v2 v2 v2 v2", s.PodImages(""))
		}
		first.Kill()
		for _, s := range []scene.Scene{same, changed} {
			for _, pod := range s.Pods("") {
				s.Patch("pod/"+pod.Name, `"metadata":{"ownerReferences":null}`)
			}
			s.Do("delete", "deployments,replicasets,statefulsets,daemonsets,controllerrevisions", "--all")
		}
		pods := scene.Identities(same.Pods(""))
		same.Apply(apps("v2"))
		changed.Apply(apps("v3"))
		second := c.ManageWith(t, to)

		same.Step("KeepsThePodsThatMatch", func(s scene.Scene) {
			s.AwaitRollout(all...)
			s.KeepValue("the pods", pods, s.PodIdentities(""))
			for _, app := range []string{"web", "db", "agent"} {
				s.ExpectValue("the history of "+app, "1=v2", s.History(app)())
			}
		})
		changed.Step("ReplacesThePodsThatDoNot", func(s scene.Scene) {
			s.AwaitValue("the images of db", "v3 v3", s.PodImages("db"))
			s.AwaitValue("the images of agent", "v3", s.PodImages("agent"))
			s.AwaitValue("the images of web, whose ReplicaSet adopts no pod of another template", "v2 v2 v3 v3", s.PodImages("web"))
		})
		same.Step("HandsThemBack", func(s scene.Scene) {
			second.Kill()
			c.ManageWith(s.T, from)
			s.AwaitReconcile(all...)
			s.KeepValue("the pods", pods, s.PodIdentities(""))
			s.AwaitRollout(all...)
		})
	})
}
