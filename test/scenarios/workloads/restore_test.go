package workloads

import "testing"

// A backup has the workloads' manifests and their pods, but no status, ControllerRevisions or ReplicaSets.
// One manager made the pods, the other meets them after the restore, and then the first takes over again.
func TestRestoreWithoutRevisionsWithUpstream(t *testing.T) {
	c := private(t)
	all := []string{"deploy/web", "sts/db", "ds/agent"}
	apps := func(image string) string {
		return deployment("web", image, "replicas: 2") + statefulSet("db", image, "replicas: 2") + daemonSet("agent", image, "", onNode0)
	}
	directions(t, func(t *testing.T, from, to string) {
		first := c.ManageWith(t, from)
		same, changed := in(t, c), in(t, c)
		for _, s := range []space{same, changed} {
			// The second template gives the daemon pods a generation that a DaemonSet made from its manifest does not have.
			s.apply(apps("v1"))
			s.rolledOut(all...)
			s.apply(apps("v2"))
			s.rolledOut(all...)
			s.reaches("the images", "v2 v2 v2 v2 v2", s.images(""))
		}
		first.Kill()
		for _, s := range []space{same, changed} {
			for _, pod := range s.pods("") {
				s.patch("pod/"+pod.Name, `{"metadata":{"ownerReferences":null}}`)
			}
			s.kubectl("delete", "deployments,replicasets,statefulsets,daemonsets,controllerrevisions", "--all")
		}
		pods := identities(same.pods(""))
		same.apply(apps("v2"))
		changed.apply(apps("v3"))
		second := c.ManageWith(t, to)

		same.run("KeepsThePodsThatMatch", func(s space) {
			s.rolledOut(all...)
			s.keeps("the pods", pods, s.podIdentities(""))
			for _, app := range []string{"web", "db", "agent"} {
				s.is("the history of "+app, "1=v2", s.history(app)())
			}
		})
		changed.run("ReplacesThePodsThatDoNot", func(s space) {
			s.reaches("the images of db", "v3 v3", s.images("db"))
			s.reaches("the images of agent", "v3", s.images("agent"))
			s.reaches("the images of web, whose ReplicaSet adopts no pod of another template", "v2 v2 v3 v3", s.images("web"))
		})
		same.run("HandsThemBack", func(s space) {
			second.Kill()
			c.ManageWith(s.T, from)
			s.reconciled(all...)
			s.keeps("the pods", pods, s.podIdentities(""))
			s.rolledOut(all...)
		})
	})
}
