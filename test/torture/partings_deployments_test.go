package torture

import (
	"regexp"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/minikcm/minikcm/test/torture/witness"
)

const progressReason = `^Deployment \S+ \.status\.conditions\[Progressing\]\.reason: `

// deploymentPartings are the deliberate differences of Deployments, and of the history that all workloads trim.
var deploymentPartings = []parting{
	{
		why: "upstream's Recreate Deployment reports its last rollout as complete until the old pods have gone",
		when: func(s situation) bool {
			d := sole[*appsv1.Deployment](s.there)
			return d != nil && d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType && len(pods(s.there, awaitsKubelet)) > 0
		},
		fields:   regexp.MustCompile(progressReason + `(NewReplicaSetAvailable|ReplicaSetUpdated)$`),
		harmless: true,
	},
	{
		why: "upstream writes no status for a Deployment while the update of one of its ReplicaSets is refused",
		when: func(s situation) bool {
			return s.refusing == "update ReplicaSet of v1" && sole[*appsv1.Deployment](s.here) != nil
		},
		fields: regexp.MustCompile(`^Deployment \S+ \.status\.(conditions|\w*[rR]eplicas)`),
	},
	{
		why:      "upstream's Deployment reports only the refusal while its new ReplicaSet is refused",
		when:     func(s situation) bool { return s.refusing == "create ReplicaSet of v2" },
		fields:   regexp.MustCompile(`^Deployment \S+ \.status\.(conditions\[(Available|ReplicaFailure)|\w*[rR]eplicas)`),
		harmless: true,
	},
	{
		why: "upstream scales a Recreate Deployment's old ReplicaSet up before it scales it to zero",
		when: func(s situation) bool {
			d := sole[*appsv1.Deployment](s.there)
			if d == nil || d.Spec.Strategy.Type != appsv1.RecreateDeploymentStrategyType {
				return false
			}
			_, rescaled := s.played[len(s.played)-1].Set["spec.replicas"]
			return rescaled && len(pods(s.there, living)) == len(pods(s.here, living)) && len(pods(s.there)) > len(pods(s.here))
		},
		fields: regexp.MustCompile(`^(Pod app|ResourceQuota|(Deployment|ReplicaSet) \S+ \.status\.terminatingReplicas)`),
	},
	{
		why: "upstream stops trimming a history at a revision whose deletion is refused",
		when: func(s situation) bool {
			history := func(v view) int {
				return len(witness.All[*appsv1.ReplicaSet](v)) + len(witness.All[*appsv1.ControllerRevision](v))
			}
			return (s.refusing == "delete revision of v1" || s.refusing == "delete ReplicaSet of v1") && history(s.here) < history(s.there)
		},
		fields: regexp.MustCompile(`^((ControllerRevision|ReplicaSet) \S+\((v2|v3|lab/never-ready)\) |ResourceQuota .*count/replicasets)`),
	},
	{
		why: "upstream writes no status for a paused Deployment while the trimming of its history is refused",
		when: func(s situation) bool {
			d := sole[*appsv1.Deployment](s.there)
			return s.refusing == "delete ReplicaSet of v1" && d != nil && d.Spec.Paused
		},
		fields: regexp.MustCompile(`^Deployment \S+ \.status`),
	},
}
