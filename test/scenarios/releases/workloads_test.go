package releases

import (
	"testing"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestAStatefulSetIsRecreated(t *testing.T) {
	lab.Since(t, 37)
	s := scene.Shared(t)
	s.AddWorkload("sts/db", 2, scene.PodBody{}, "updateStrategy: {type: Recreate}")
	s.Await("sts/db", "{.status.readyReplicas}", "2")
	letGo := s.HoldTerminating("db-1")
	s.SetImage("sts/db", "new")
	s.Await("sts/db", scene.Condition("Progressing"), "True RecreateInProgress")
	s.SettleValue("the living pods", "", func() any { return scene.Names(s.Pods("")) })
	letGo()
	s.Await("sts/db", "{.status.updatedReplicas} "+scene.Condition("Progressing"), "2 False RecreateCompleted")
}

func TestASuspendedJobLosesItsStartTimeFrom136(t *testing.T) {
	s := scene.Shared(t)
	s.Create("job/work", "spec: {template: {spec: {restartPolicy: Never, nodeName: node-0, containers: [{name: app, image: app}]}}}")
	s.Await("job/work", "{.status.ready}", "1")
	want := s.Read("job/work", "True JobSuspended {.status.startTime}")
	if lab.Minor() >= 36 {
		want = "True JobSuspended"
	}
	s.Patch("job/work", "spec: {suspend: true}")
	s.Await("job/work", scene.Condition("Suspended")+" {.status.startTime}", want)
}
