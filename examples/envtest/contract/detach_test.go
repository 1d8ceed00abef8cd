package contract

import (
	"crypto/sha256"
	"fmt"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/minikcm/minikcm"
	"github.com/minikcm/minikcm/examples/testbed"
)

// forcedDetach is here, and no scenario, because only an embedded manager's clock can be stepped through six minutes.
func forcedDetach(t *testing.T, c *testbed.Cluster) {
	clock := clocktesting.NewFakeClock(time.Now())
	c.Manage(t, minikcm.Loops("attachdetach", "persistentvolume-binder"), minikcm.Clock(clock))
	ns := newNamespace(t, c).Name
	c.Apply(t, fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: failed, annotations: {volumes.kubernetes.io/controller-managed-attach-detach: "true"}}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: data},
 spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, csi: {driver: example.com, volumeHandle: data}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: %[1]s, name: data},
 spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: %[1]s, name: user},
 spec: {nodeName: failed, containers: [{name: app, image: app}], volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}`, ns))
	name := fmt.Sprintf("csi-%x", sha256.Sum256([]byte("data"+"example.com"+"failed")))
	attachment := "volumeattachments.storage.k8s.io//" + name
	const disk, reported = "kubernetes.io/csi/example.com^data", "{.status.volumesAttached[*].name}"
	report := func(object, status string) {
		testbed.Run(t, c.Kubectl("patch", object, "--subresource=status", "--type=merge", "--patch", `{"status": `+status+`}`))
	}
	c.Await(t, attachment, "{.spec.nodeName}", "failed")
	report("volumeattachment/"+name, `{"attached": true}`)
	c.Await(t, "nodes//failed", reported, disk)
	report("node/failed", `{"volumesInUse": ["`+disk+`"]}`)

	clock.Step(time.Hour) // time in which the pod needed the volume does not count
	lastNeeded := clock.Now()
	testbed.Run(t, c.Kubectl("delete", "pod/user", "--namespace", ns, "--force"))
	testbed.Eventually(t, func() error {
		got, err := c.Read(t.Context(), attachment, "{.spec.nodeName}")
		if err == nil && got != testbed.Gone {
			clock.Step(5 * time.Second)
			err = fmt.Errorf("the volume is still attached to %s", got)
		}
		return err
	})
	if waited := clock.Since(lastNeeded); waited < 6*time.Minute {
		t.Errorf("a mounted volume was detached after %v", waited)
	}
	c.Await(t, "nodes//failed", reported, "")
}
