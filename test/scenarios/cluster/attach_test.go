package cluster

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/test/lab"
)

func TestStorageAttachReportsAVolumeOnlyOnceAttachedAndDetachesOnlyOnceUnmounted(t *testing.T) {
	s := shared(t)
	s.storageNode("a")
	s.bound("data", disk{})
	s.pod("user", pod{node: "$NS-a", spec: mounts("data")})
	s.await(s.attachment("data", "a"), "{.spec.nodeName}", "$NS-a")
	s.keep("node/$NS-a", attachedVolumes, "")
	s.attach("data", "a")
	s.remove("pod/user")
	s.awaitGone("pod/user")
	s.keep(s.attachment("data", "a"), "{.status.attached}", "true")
	s.unmount("a")
	s.awaitGone(s.attachment("data", "a"))
	s.await("node/$NS-a", attachedVolumes, "")
}

func TestStorageAttachMovesAReadWriteOnceVolumeOnlyAfterTheDetachIsDone(t *testing.T) {
	s := shared(t)
	s.storageNode("a")
	s.storageNode("b")
	s.bound("data", disk{})
	s.pod("first", pod{node: "$NS-a", spec: mounts("data")})
	s.attach("data", "a")
	old, next := s.attachment("data", "a"), s.attachment("data", "b")
	s.patch(old, "metadata: {finalizers: [lab.example/attacher]}")
	s.pod("second", pod{node: "$NS-b", spec: mounts("data")})
	s.keep(next, "", "absent")
	s.remove("pod/first")
	s.unmount("a")
	s.await(old, "{.metadata.deletionGracePeriodSeconds}", "0")
	s.keep(next, "", "absent")
	s.expect("node/$NS-a", attachedVolumes, "")
	s.patch(old, "metadata: {finalizers: null}")
	s.attach("data", "b")
}

func TestStorageAttachForcesADetachFromANodeThatIsOutOfService(t *testing.T) {
	s := shared(t)
	s.storageNode("a")
	s.bound("data", disk{})
	s.pod("user", pod{node: "$NS-a", spec: mounts("data")})
	s.attach("data", "a")
	s.Nodes.Silence(s.ns + "-a")
	s.Nodes.SetCondition(s.ns+"-a", corev1.NodeReady, corev1.ConditionFalse)
	s.Do(t, s.ns, "delete", "pod/user", "--force", "--grace-period=0")
	s.keep(s.attachment("data", "a"), "{.status.attached}", "true")
	lab.Eventually(t, "the node is tainted", func() error {
		_, err := s.Kubectl("", "taint", "node", s.ns+"-a", "--overwrite", "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute")
		return err
	})
	s.awaitGone(s.attachment("data", "a"))
	s.await("node/$NS-a", attachedVolumes, "")
}

func TestStorageAttachDetachesNothingInUseAcrossARestart(t *testing.T) {
	s := private(t)
	manager := s.Manage(t)
	s = s.in(s.Namespace(t))
	for _, name := range []string{"running", "mounted", "done"} {
		s.storageNode(name)
		s.bound(name, disk{})
		s.pod(name, pod{node: "$NS-" + name, spec: mounts(name)})
		s.attach(name, name)
	}
	manager.Kill()
	s.unmount("running") // wanted by its pod alone
	s.remove("pod/mounted")
	s.remove("pod/done")
	s.unmount("done")
	s.awaitEach("pod", "", "{.metadata.name}", "running")
	since := time.Now()
	s.Manage(t)

	s.awaitGone(s.attachment("done", "done"))
	s.await("node/$NS-done", attachedVolumes, "")
	s.keep("node/$NS-running", attachedVolumes, uniqueName("running"))
	for _, write := range s.writes(since, "volumeattachments") {
		if write != "delete "+s.attachment("done", "done")[len("va/"):] {
			t.Fatalf("unexpected %s", write)
		}
	}
	s.unmount("mounted")
	s.awaitGone(s.attachment("mounted", "mounted"))
}
