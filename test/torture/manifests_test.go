package torture

import (
	"regexp"
	"strings"

	"github.com/minikcm/minikcm/test/lab"
)

// A manifest is YAML in which each <knob> stands for one of some settings, at first the first.
//
// Settings are left out where a correct manager may choose, such as which of two claims gets
// a volume, on which node a DaemonSet's rollout gets stuck, or which of a Job's indexes gives way to a lower parallelism.
type manifest struct {
	text    string
	knobs   knobs
	global  bool
	lasting bool // applied first, and never deleted
}

type knobs = map[string][]string

var headline = regexp.MustCompile(`kind: (\w+), metadata: {name: ([^,}]+)`)

func (m manifest) String() string { return strings.Join(headline.FindStringSubmatch(m.text)[1:], "/") }

func (m manifest) with(settings map[string]string) string {
	text := m.text
	for name, setting := range settings {
		text = strings.ReplaceAll(text, "<"+name+">", setting)
	}
	return text
}

var (
	sizes    = []string{"3", "0", "1", "2", "5"}
	images   = []string{"v1", "v2", "v3", lab.ImageNeverReady}
	switches = []string{"false", "true"}
	limits   = []string{"10", "0", "1"}
)

// app is the workload, of whichever kind, that the other manifests select.
func app(apiVersion, kind, spec string) string {
	return "{apiVersion: " + apiVersion + ", kind: " + kind + ", metadata: {name: app}, spec: {" + spec + "}}"
}

var (
	onNodeA  = "template: " + template("app", "<image>", "$T-a", "")
	selected = "selector: {matchLabels: {app: app}}, "
)

func deployment(strategies ...string) manifest {
	return manifest{
		text:  app("apps/v1", "Deployment", selected+onNodeA+", replicas: <size>, paused: <paused>, revisionHistoryLimit: <history>, strategy: <strategy>"),
		knobs: knobs{"size": sizes, "image": images, "paused": switches, "history": limits, "strategy": strategies},
	}
}

func statefulSet(policy string) manifest {
	return manifest{
		text: app("apps/v1", "StatefulSet", selected+onNodeA+", replicas: <size>, podManagementPolicy: "+policy+", ordinals: {start: <start>}, "+
			"updateStrategy: <update>, persistentVolumeClaimRetentionPolicy: <retention>, "+claimTemplate),
		knobs: knobs{
			"size": sizes, "image": images, "start": {"0", "1"},
			"update":    {"{type: RollingUpdate, rollingUpdate: {partition: 0}}", "{type: RollingUpdate, rollingUpdate: {partition: 2}}", "{type: OnDelete}"},
			"retention": {"{whenScaled: Retain, whenDeleted: Retain}", "{whenScaled: Delete, whenDeleted: Retain}", "{whenScaled: Retain, whenDeleted: Delete}", "{whenScaled: Delete, whenDeleted: Delete}"},
		},
	}
}

func job(image, spec string, parallelisms ...string) manifest {
	return manifest{
		text:  app("batch/v1", "Job", "template: "+template("app", image, "$T-a", "restartPolicy: Never")+", parallelism: <parallelism>, suspend: <suspend>, "+spec),
		knobs: knobs{"parallelism": parallelisms, "suspend": switches},
	}
}

var workloads = []manifest{
	deployment("{rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}}", "{rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}", "{rollingUpdate: {maxSurge: 2, maxUnavailable: 1}}"),
	deployment("{type: Recreate}", "{rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}"),
	statefulSet("OrderedReady"),
	statefulSet("Parallel"),
	{text: app("apps/v1", "ReplicaSet", selected+onNodeA+", replicas: <size>"), knobs: knobs{"size": sizes, "image": {"v1", lab.ImageNeverReady}}},
	{text: app("v1", "ReplicationController", "selector: {app: app}, "+strings.ReplaceAll(onNodeA, "<image>", "v1")+", replicas: <size>"), knobs: knobs{"size": sizes}},
	{
		text: app("apps/v1", "DaemonSet", selected+"updateStrategy: <update>, template: "+template("app", "<image>", "", "nodeSelector: {topology.kubernetes.io/zone: $T}")),
		knobs: knobs{"image": images[:3], "update": {
			"{type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}", "{type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}", "{type: OnDelete}",
		}},
	},
	job("lab/exit:0", "completions: 4", sizes...),
	job("v1", "completions: 4, backoffLimit: 100", sizes...),
	job("lab/exit:1", "completionMode: Indexed, completions: 3, backoffLimitPerIndex: 0", "2", "0"),
	job("v1", "completionMode: Indexed, completions: 3, backoffLimit: 100", "2", "0"),
}

func volume(name, size string) manifest {
	return manifest{global: true, knobs: knobs{"reclaim": {"Retain", "Delete"}}, text: `{apiVersion: v1, kind: PersistentVolume, metadata: {name: $T-` + name + `},
		spec: {storageClassName: $T, accessModes: [ReadWriteOnce], capacity: {storage: ` + size + `}, persistentVolumeReclaimPolicy: <reclaim>,
		csi: {driver: $T.example, volumeHandle: ` + name + `}}}`}
}

// companions come in groups, whose members need each other.
var companions = [][]manifest{
	{{
		text: `{apiVersion: v1, kind: Service, metadata: {name: svc, labels: {tier: <tier>}},
			spec: {selector: {app: <app>}, ports: <ports>, publishNotReadyAddresses: <unready>, <traffic>}}`,
		knobs: knobs{
			"tier": {"a", "b"}, "app": {"app", "stray"}, "unready": switches, "traffic": {"", "trafficDistribution: PreferClose"},
			"ports": {"[{name: a, port: 80}]", "[{name: a, port: 80, targetPort: 8080}, {name: b, port: 53, protocol: UDP}]"},
		},
	}},
	{{
		text:  "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: budget}, spec: {" + selected + "<rule>}}",
		knobs: knobs{"rule": {"minAvailable: 1", "minAvailable: 50%", "maxUnavailable: 1", "maxUnavailable: 0"}},
	}},
	{{
		text: "{apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: <hard>}}",
		knobs: knobs{"hard": {
			`{pods: "100"}`, `{count/pods: "100", services: "9", configmaps: "9"}`, `{requests.storage: 1Ti, persistentvolumeclaims: "50", count/replicasets.apps: "50"}`,
		}},
	}},
	{
		volume("small", "1Gi"), volume("large", "3Gi"),
		{text: `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: $T, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`},
		{text: "{apiVersion: v1, kind: Pod, metadata: {name: user}, spec: {nodeName: $T-b, containers: [{name: app, image: v1}], " + mountsData + "}}"},
	},
	{{
		global: true, lasting: true,
		text:  "{apiVersion: v1, kind: Node, metadata: {name: $T-a}, spec: {unschedulable: <cordoned>, taints: <taints>}}",
		knobs: knobs{"cordoned": switches, "taints": {"[]", "[{key: repair, effect: NoSchedule}]", "[{key: repair, effect: NoExecute}]"}},
	}},
	{{
		text: `{apiVersion: v1, kind: Pod, metadata: {name: scratch, labels: {app: stray}}, spec: {nodeName: $T-b, containers: [{name: app, image: v1}], volumes: [{name: tmp,
			ephemeral: {volumeClaimTemplate: {spec: {storageClassName: none, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}]}}`,
	}},
	{
		// A new leader deletes Endpoints that have no Service, so a swap would make a difference.
		{lasting: true, text: "{apiVersion: v1, kind: Service, metadata: {name: manual}, spec: {clusterIP: None, ports: [{port: 80}]}}"},
		{
			text:  "{apiVersion: v1, kind: Endpoints, metadata: {name: manual}, subsets: [{ports: [{port: <port>}], <addresses>}]}",
			knobs: knobs{"port": {"80", "81"}, "addresses": {"addresses: [{ip: 192.0.2.7}]", "addresses: [{ip: 192.0.2.7}], notReadyAddresses: [{ip: 192.0.2.8}]"}},
		},
	},
}
