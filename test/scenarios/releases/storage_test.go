package releases

import (
	"fmt"
	"testing"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestAMigrationStoresObjectsAgainAndTrimsStoredVersions(t *testing.T) {
	lab.Since(t, 35)
	s := scene.Shared(t)
	scene.NewCRD(t, s.Cluster, "lab.example", "Widget")
	s.Create("widget/old", "spec: {size: 7}")
	before := s.Read("widget/old", "{.metadata.resourceVersion}")
	const crd, anything = "crd/widgets.lab.example", "served: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}"
	s.Patch(crd, "spec: {versions: [{name: v1, storage: false, "+anything+"}, {name: v2, storage: true, "+anything+"}]}")
	s.Keep(crd, "{.status.storedVersions[*]}", "v1 v2")

	s.Create("migration/$NS", "spec: {resource: {group: lab.example, resource: widgets}}")
	s.Await("migration/$NS", scene.Condition("Succeeded")+" "+scene.Condition("Running"), "True StorageVersionMigrationSucceeded False MigrationCompleted")
	stored := "v2"
	if lab.Minor() < 36 {
		stored = "v1 v2"
	}
	s.Expect(crd, "{.status.storedVersions[*]}", stored)
	s.Expect("widget/old", "{.spec.size} {.metadata.generation}", "7 1")
	lab.Must(t, lab.Want(s.Read("widget/old", "{.metadata.resourceVersion}") != before, "the widget was not stored again"))
}

func TestAMigrationOfAKindThatCannotBeListedFails(t *testing.T) {
	lab.Since(t, 35)
	s := scene.Shared(t)
	s.Create("migration/$NS", "spec: {resource: {group: authentication.k8s.io, resource: tokenreviews}}")
	s.Await("migration/$NS", scene.Condition("Failed"), "True StorageVersionMigrationFailed")
}

func TestAStorageVersionLosesTheServersThatAreGone(t *testing.T) {
	lab.Since(t, 35)
	s := scene.Shared(t)
	living := s.Read("storageversion/apps.deployments", "{.status.storageVersions[0].apiServerID}")
	entry := func(server, version string) string {
		return fmt.Sprintf("{apiServerID: %s, encodingVersion: %s, decodableVersions: [%[2]s]}", server, version)
	}
	for name, entries := range map[string]string{"mixed": entry("gone", "v1") + ", " + entry(living, "v2"), "dead": entry("gone", "v1") + ", " + entry("lost", "v2")} {
		s.Create("storageversion/lab."+name, "spec: {}")
		s.Patch("storageversion/lab."+name, "status: {storageVersions: ["+entries+"]}", "status")
	}
	s.Await("storageversion/lab.mixed", "{.status.storageVersions[*].apiServerID} {.status.commonEncodingVersion}", living+" v2")
	s.AwaitGone("storageversion/lab.dead")
}

func TestPodsWithOtherSELinuxLabelsAreWarned(t *testing.T) {
	lab.Since(t, 35)
	s := scene.Shared(t)
	for name, level := range map[string]string{"a": "s0:c1", "b": "s0:c2"} {
		s.Create("pod/"+name, fmt.Sprintf(`spec: {schedulerName: nobody, securityContext: {seLinuxOptions: {level: %q}},
			volumes: [{name: v, fc: {wwids: [$NS]}}], containers: [{name: app, image: app, volumeMounts: [{name: v, mountPath: /v}]}]}`, level))
	}
	s.AwaitEvent("a", "SELinuxLabelConflict")
	s.AwaitEvent("b", "SELinuxLabelConflict")
}

func TestAPVCIsUnusedFrom137(t *testing.T) {
	s := scene.Shared(t)
	const size = "accessModes: [ReadWriteOnce], storageClassName: $NS"
	s.Create("pv/$NS", "spec: {capacity: {storage: 1Gi}, hostPath: {path: /data}, "+size+"}")
	s.Create("pvc/data", "spec: {resources: {requests: {storage: 1Gi}}, "+size+"}")
	s.Await("pvc/data", "{.status.phase}", "Bound")
	if lab.Minor() < 37 {
		s.Keep("pvc/data", "{.status.conditions}", "")
		return
	}
	s.Await("pvc/data", scene.Condition("Unused"), "True NoPodsUsingPVC")
	s.AddPod("user", scene.PodBody{Spec: "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]"})
	s.Await("pvc/data", scene.Condition("Unused"), "False PodUsingPVC")
}
