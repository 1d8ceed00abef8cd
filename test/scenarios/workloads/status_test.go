package workloads

import (
	"fmt"
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

func TestStatefulSetDropsUpstreamsRecreateConditionBeyondUpstream(t *testing.T) {
	s := shared(t)
	s.apply(statefulSet("db", "v1", "replicas: 0"))
	s.observed("sts/db")
	s.patch("sts/db", `{"status":{"conditions":[
		{"type":"Progressing","status":"True","reason":"RecreateInProgress"},
		{"type":"BackedUp","status":"True","reason":"Nightly"}]}}`, "status")
	s.reaches("the conditions", "map[BackedUp:True/Nightly]", func() any { return conditions(s.statefulSet("db").Status.Conditions) })
}

func TestStatefulSetOnDeleteMovesItsCurrentRevisionAsItsReleaseDoes(t *testing.T) {
	s := shared(t)
	s.apply(statefulSet("db", "v1", "replicas: 1, updateStrategy: {type: OnDelete}"))
	s.reaches("the ready pods", "db-0=v1", s.podImages("db"))
	s.setImage("sts/db", "v2")
	s.observed("sts/db")
	s.deletePod("db-0")
	current := 0
	if lab.Minor() >= 37 {
		current = 1
	}
	s.reaches("the counts", fmt.Sprintf("replicas=1 current=%d updated=1 ready=1 available=1", current), s.statefulSetCounts("db"))
	status := s.statefulSet("db").Status
	s.is("the update is complete", current == 1, status.CurrentRevision == status.UpdateRevision)
}

func TestJobKeepsItsStartTimeWhileSuspendedAsItsReleaseDoes(t *testing.T) {
	s := shared(t)
	started := func() any { return s.job("work").Status.StartTime != nil }
	s.apply(job("work", lab.ImageManual, ""))
	s.reaches("it has a startTime", true, started)
	s.patch("job/work", `{"spec":{"suspend":true}}`)
	s.reaches("the state", "Suspended/JobSuspended", s.jobState("work"))
	s.is("it has a startTime", lab.Minor() < 36, started())
	s.patch("job/work", `{"spec":{"suspend":false}}`)
	s.reaches("the state", "active=1", s.jobState("work"))
	s.is("it has a startTime", true, started())
}

// The manager has no memory of the failures that the annotation tells of, and so stands where a new leader would.
func TestDaemonSetTakesItsBackOffFromThePodBeyondUpstream(t *testing.T) {
	const failures = "minikcm.io/failures-in-a-row"
	s := shared(t)
	s.apply(daemonSet("agent", lab.ImageManual, "", onNode0))
	name := s.active("agent", 1)[0].Name
	s.kubectl("annotate", "pod/"+name, failures+"=3")
	created := s.pod(name).CreationTimestamp
	s.exit(name, 1)
	next := s.active("agent", 1)[0]
	s.is("the failures before the next pod", "4", next.Annotations[failures])
	if pause := next.CreationTimestamp.Sub(created.Time); pause.Seconds() < 4 {
		t.Errorf("the next pod came after %v, though three failures call for four seconds", pause)
	}
}
