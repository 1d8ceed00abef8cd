package torture

import (
	"strings"

	"github.com/minikcm/minikcm/test/lab"
)

const imageField = "containers[0].image"

var (
	sizes  = []string{absent, "0", "1", "2", "3", "5"}
	images = []string{"v1", "v2", "v3", lab.ImageNeverReady}
	limits = []string{absent, "0", "1", most}
	// The longer time outlasts a sequence, and is less than a Deployment's default deadline.
	readyTimes = []string{absent, "0", "500"}

	selectors = []string{
		"{matchExpressions: [{key: app, operator: In, values: [app, App]}]}",
		"{matchLabels: {app: app}, matchExpressions: [{key: Tier, operator: NotIn, values: [Back]}]}",
	}
)

// podKnobs are the fields of a pod or a template that some loop reads.
var podKnobs = knobs{
	"metadata.labels.Tier": {absent, "Front", `""`, longName(63)},
	"metadata.annotations[controller.kubernetes.io/pod-deletion-cost]": {absent, `"-2147483648"`, `"7"`},
	"spec.containers[0].ports": {
		absent, "[{name: web, containerPort: 8080}]", "[{name: web, containerPort: 65535, protocol: UDP}, {name: dns, containerPort: 1}]",
	},
	"spec.containers[0].resources": {
		absent, "{requests: {cpu: 0, memory: 0}}", "{requests: {cpu: 100m, memory: 1e6}, limits: {memory: 1Gi, ephemeral-storage: 1.5Gi}}",
		"{limits: {cpu: 0.0001, example.com/Widget: 2, hugepages-2Mi: 4Mi}}",
	},
	"spec.initContainers": {
		absent, "[{name: init, image: init, resources: {requests: {cpu: 2}}}]",
		"[{name: side, image: side, restartPolicy: Always, ports: [{name: side, containerPort: 9090}], resources: {limits: {memory: 5M}}}]",
	},
	"spec.resources":         {absent, "{requests: {cpu: 3}, limits: {cpu: 4, memory: 2Gi}}"},
	"spec.priorityClassName": {absent, "system-cluster-critical"},
	"spec address":           {"{hostname: null, subdomain: null}", "{hostname: host, subdomain: svc}", "{hostname: null, subdomain: svc}"},
	"spec.tolerations": {
		absent, "[{operator: Exists}]", "[{key: repair, operator: Exists, effect: NoSchedule}]", "[{key: Repair, operator: Exists}]",
		"[{key: repair, value: soon, effect: NoExecute}]",
	},
	"spec.affinity.podAntiAffinity": {
		absent, "{preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: {topologyKey: rack, namespaceSelector: {}}}]}",
	},
}

var ownerKnobs = knobs{
	"metadata.labels.Team":                             {absent, "Blue", `""`},
	"metadata.annotations[kubernetes.io/change-cause]": {absent, "because", `""`},
}

// serverKnobs are those that every workload has whose pods do not end.
var serverKnobs = join(ownerKnobs, podKnobs.under("spec.template"), knobs{
	"spec.template.spec." + imageField: images,
	"spec.minReadySeconds":             readyTimes,
})

// app is the workload, of whichever kind, that the other manifests select.
func app(apiVersion, kind, spec string) string {
	return "{apiVersion: " + apiVersion + ", kind: " + kind + ", metadata: {name: app}, spec: {" + spec + "}}"
}

const selected = "selector: {matchLabels: {app: app}}, "

var onNodeA = "template: " + template("app", "v1", "$T-a", "")

func deployment(name, spec string) manifest {
	return manifest{
		name:  name,
		text:  app("apps/v1", "Deployment", selected+onNodeA+", replicas: 3, "+spec),
		fixed: knobs{"metadata.name": {longName(63), longName(253)}, "spec.selector": selectors},
		knobs: join(serverKnobs, knobs{
			"spec.replicas":                sizes,
			"spec.paused":                  switches,
			"spec.revisionHistoryLimit":    limits,
			"spec.progressDeadlineSeconds": {absent, "501", most},
			"spec.strategy": {
				absent, "{type: Recreate}", "{rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}", "{rollingUpdate: {maxSurge: 2, maxUnavailable: 1}}",
				"{rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}", "{rollingUpdate: {maxSurge: 0%, maxUnavailable: 1%}}",
				"{rollingUpdate: {maxSurge: 1000%, maxUnavailable: 100%}}", "{rollingUpdate: {maxSurge: 0, maxUnavailable: " + most + "}}",
			},
			"spec.template.spec.terminationGracePeriodSeconds": {absent, "0"},
		}),
	}
}

func statefulSet(policy string) manifest {
	return manifest{
		name: policy + "StatefulSet",
		text: app("apps/v1", "StatefulSet", selected+onNodeA+", replicas: 3, podManagementPolicy: "+policy+", "+claimTemplate),
		fixed: knobs{
			"metadata.name": {longName(52), "app-0"}, "spec.selector": selectors, "spec.serviceName": {"svc"},
			"spec.revisionHistoryLimit": {"0", "1", "-1", most},
			"spec.volumeClaimTemplates": {absent, `[
				{metadata: {name: data, labels: {app: other, Kept: "yes"}, annotations: {note: a}}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1}}}},
				{metadata: {name: logs}, spec: {accessModes: [ReadWriteMany], storageClassName: "", volumeMode: Block, resources: {requests: {storage: 1Ei}}}}]`},
		},
		knobs: join(serverKnobs, knobs{
			"spec.replicas": sizes,
			"spec.ordinals": {absent, "{start: 0}", "{start: 1}", "{start: 9}"},
			"spec.updateStrategy": {
				absent, "{type: OnDelete}", "{type: RollingUpdate}", "{type: RollingUpdate, rollingUpdate: {partition: 2}}",
				"{type: RollingUpdate, rollingUpdate: {partition: " + most + "}}", "{type: RollingUpdate, rollingUpdate: {maxUnavailable: 2}}",
				"{type: RollingUpdate, rollingUpdate: {partition: 1, maxUnavailable: 1%}}", "{type: RollingUpdate, rollingUpdate: {maxUnavailable: 100%}}",
			},
			"spec.persistentVolumeClaimRetentionPolicy": {absent, "{whenScaled: Delete}", "{whenDeleted: Delete}", "{whenScaled: Delete, whenDeleted: Delete}"},
			"spec.template.spec.volumes":                {absent, "[{name: data, emptyDir: {}}, {name: cache, emptyDir: {}}]"},
		}),
	}
}

var daemonSet = manifest{
	name:  "DaemonSet",
	text:  app("apps/v1", "DaemonSet", selected+"template: "+template("app", "v1", "", "nodeSelector: {topology.kubernetes.io/zone: $T}")),
	fixed: knobs{"metadata.name": {longName(63), longName(253)}, "spec.selector": selectors},
	knobs: join(serverKnobs, knobs{
		"spec.revisionHistoryLimit": limits,
		"spec.updateStrategy": {
			absent, "{type: OnDelete}", "{rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}", "{rollingUpdate: {maxSurge: 100%, maxUnavailable: 0%}}",
			"{rollingUpdate: {maxUnavailable: 51%}}",
			"{rollingUpdate: {maxUnavailable: 100000}}", // The largest value makes upstream run out of memory.
		},
		"spec.template.spec.nodeName":          {absent, "$T-a"},
		"spec.template.spec.hostNetwork":       switches,
		"spec.template.spec.nodeSelector.Disk": {absent, "Fast"},
		"spec.template.spec.affinity.nodeAffinity": {
			absent, "{}", nodeTerms("{matchExpressions: [{key: Disk, operator: DoesNotExist}]}"), nodeTerms("{}"),
			nodeTerms("{matchFields: [{key: metadata.name, operator: NotIn, values: [$T-b]}]}, {matchExpressions: [{key: Disk, operator: Gt, values: ['0']}]}"),
		},
	}),
}

func nodeTerms(terms string) string {
	return "{requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + terms + "]}}"
}

var jobSpec = "parallelism: 2, template: " + template("app", "v1", "$T-a", "restartPolicy: Never")

var jobKnobs = join(ownerKnobs, knobs{
	"spec.parallelism":             sizes,
	"spec.suspend":                 switches,
	"spec.backoffLimit":            limits,
	"spec.activeDeadlineSeconds":   {absent, "0", "100000", most},
	"spec.ttlSecondsAfterFinished": {absent, "0", most},
})

var fixedJobKnobs = join(knobs{
	"metadata.name":                            {longName(61)},
	"spec.template.spec." + imageField:         {"lab/exit:0", lab.ImageNeverReady},
	"spec.template.spec.restartPolicy":         {"OnFailure"},
	"spec.template.spec.activeDeadlineSeconds": {most},
	"spec.template.spec.containers[0].env":     {"[{name: JOB_COMPLETION_INDEX, value: mine}]"},
	"spec.template.spec.initContainers":        podKnobs["spec.initContainers"],
	"spec.podReplacementPolicy":                {"Failed", "TerminatingOrFailed"},
	"spec.managedBy":                           {"kubernetes.io/job-controller", "kubernetes.io/job-controller", "kubernetes.io/Job-Controller"},
	"spec selector":                            {"{manualSelector: true, selector: {matchLabels: {app: app}}}", "{manualSelector: true, selector: " + selectors[0] + "}"},
	"spec.podFailurePolicy": {
		"{rules: []}", "{rules: [{action: FailJob, onExitCodes: {containerName: app, operator: In, values: [-1, 42]}}]}",
		"{rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}, {action: FailJob, onExitCodes: {operator: NotIn, values: [0, 1, 143]}}]}",
		"{rules: [{action: Count, onExitCodes: {operator: In, values: [1]}}, {action: Ignore, onPodConditions: [{type: Ready, status: 'False'}]}]}",
	},
})

var successPolicies = []string{
	"{rules: [{succeededCount: 1}]}", "{rules: [{succeededIndexes: '0,2'}]}", "{rules: [{succeededIndexes: '1-2', succeededCount: 1}, {succeededCount: 3}]}",
}

var jobs = []manifest{
	{
		name: "Job", text: app("batch/v1", "Job", jobSpec+", completions: 4"), knobs: jobKnobs,
		fixed: join(fixedJobKnobs, knobs{"spec.completions": {absent, "0", "1"}, "spec.completionMode": {"NonIndexed"}}),
	},
	{
		name: "IndexedJob", text: app("batch/v1", "Job", jobSpec+", completionMode: Indexed, completions: 3"),
		knobs: join(jobKnobs, knobs{"spec size": {"{completions: 0, parallelism: 0}", "{completions: 1, parallelism: 1}", "{completions: 4, parallelism: 4}"}}),
		fixed: join(fixedJobKnobs, knobs{"spec.successPolicy": successPolicies}),
	},
	{
		name: "PerIndexJob", text: app("batch/v1", "Job", jobSpec+", completionMode: Indexed, completions: 3, backoffLimitPerIndex: 1"),
		knobs: join(jobKnobs, knobs{"spec.maxFailedIndexes": {absent, "0", "1"}}),
		fixed: join(fixedJobKnobs, knobs{
			"spec.successPolicy": successPolicies, "spec.backoffLimitPerIndex": {"0", "0", most},
			"spec.podFailurePolicy": {
				"{rules: [{action: FailIndex, onExitCodes: {operator: In, values: [42]}}]}", "{rules: [{action: Ignore, onExitCodes: {operator: NotIn, values: [42]}}]}",
			},
		}),
	},
}

// cronJob has schedules that seldom come due. The action backdate gives it a run that it has missed.
var cronJob = manifest{
	name:  "CronJob",
	text:  app("batch/v1", "CronJob", "schedule: 0 0 1 * *, jobTemplate: {spec: {template: "+template("app", "v1", "$T-a", "restartPolicy: Never")+"}}"),
	fixed: knobs{"metadata.name": {longName(52)}},
	knobs: join(ownerKnobs.under("spec.jobTemplate"), knobs{
		"spec.schedule": {
			"'@yearly'", "'@weekly'", "'59 23 31 * ?'", "'0 12 * jan,JUL Sun'", "'7 3 13 * FRI'", "'0 0 */10 * 1'", "' 5  4 2-20/9 */5 * '", "'0 0 29 2 *'",
		},
		"spec.timeZone":                                     {absent, "Etc/UTC", "Asia/Kathmandu", "Pacific/Kiritimati", "Etc/GMT+12"},
		"spec.concurrencyPolicy":                            {absent, "Forbid", "Replace"},
		"spec.suspend":                                      switches,
		"spec.startingDeadlineSeconds":                      {absent, "0", "3000000", most},
		"spec.successfulJobsHistoryLimit":                   limits,
		"spec.failedJobsHistoryLimit":                       limits,
		"spec.jobTemplate.spec.backoffLimit":                {absent, "0"},
		"spec.jobTemplate.spec.suspend":                     switches,
		"spec.jobTemplate.spec.template.spec." + imageField: {"v1", "lab/exit:0"},
	}),
}

var workloads = append([]manifest{
	deployment("Deployment", ""),
	deployment("RecreateDeployment", "strategy: {type: Recreate}"),
	statefulSet("OrderedReady"),
	statefulSet("Parallel"),
	{
		name:  "ReplicaSet",
		text:  app("apps/v1", "ReplicaSet", selected+onNodeA+", replicas: 3"),
		fixed: knobs{"metadata.name": {longName(253)}, "spec.selector": selectors},
		knobs: join(serverKnobs, knobs{"spec.replicas": sizes}),
	},
	{
		name:  "ReplicationController",
		text:  app("v1", "ReplicationController", onNodeA+", replicas: 3"),
		fixed: knobs{"metadata.name": {longName(253), strings.Repeat("a.", 30) + "a"}},
		knobs: join(serverKnobs, knobs{"spec.replicas": sizes, "spec.selector": {absent, "{app: app}"}}),
	},
	daemonSet,
	cronJob,
}, jobs...)
