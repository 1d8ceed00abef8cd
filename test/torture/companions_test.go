package torture

import "github.com/minikcm/minikcm/test/lab"

var serviceLabels = knobs{
	"metadata.labels.Tier":                                      {absent, "Front", `""`},
	"metadata.labels[service.kubernetes.io/headless]":           {absent, `""`},
	"metadata.labels[service.kubernetes.io/service-proxy-name]": {absent, "other"},
}

var service = manifest{
	name: "Service", follower: true,
	text: "{apiVersion: v1, kind: Service, metadata: {name: svc}, spec: {selector: {app: app}, ports: [{name: a, port: 80}]}}",
	fixed: knobs{
		"metadata.name": {longName(63)}, "spec.clusterIP": {"None"},
		"spec families": {"{ipFamilyPolicy: PreferDualStack}", "{ipFamilies: [IPv6]}", "{ipFamilyPolicy: RequireDualStack, ipFamilies: [IPv6, IPv4]}"},
	},
	knobs: join(serviceLabels, knobs{
		"metadata.annotations[service.kubernetes.io/topology-mode]":        {absent, "Auto", "auto", "AUTO", "Disabled"},
		"metadata.annotations[service.kubernetes.io/topology-aware-hints]": {absent, "auto", "disabled"},

		"spec.selector":                 {"{app: app}", "{app: stray}", "{app: App}", "{app: app, Tier: ''}"},
		"spec.publishNotReadyAddresses": switches,
		"spec.trafficDistribution":      {absent, "PreferClose", "PreferSameZone", "PreferSameNode"},
		"spec.internalTrafficPolicy":    {absent, "Local"},
		"spec.ports": {
			absent, "[{port: 65535}]", "[{name: a, port: 80, targetPort: 8080, appProtocol: kubernetes.io/h2c}, {name: b, port: 53, protocol: UDP}]",
			"[{name: a, port: 80, targetPort: web}]", "[{name: a, port: 1, targetPort: web, protocol: UDP}, {name: b, port: 1, targetPort: dns}]",
			"[{name: a, port: 80, targetPort: side, appProtocol: HTTP}, {name: b, port: 81, targetPort: 0, protocol: SCTP}]",
		},
		"spec type": {
			"{type: ClusterIP, externalName: null}", "{type: NodePort}", "{type: LoadBalancer, allocateLoadBalancerNodePorts: false}", "{type: LoadBalancer}",
			"{type: ExternalName, externalName: db.example.}",
		},
	}),
}

var budget = manifest{
	name: "Budget", follower: true,
	text: "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: budget}, spec: {" + selected + "minAvailable: 1}}",
	knobs: knobs{
		"spec.selector":                   append([]string{absent, "{}", "{matchLabels: {app: app}}"}, selectors...),
		"spec.unhealthyPodEvictionPolicy": {absent, "AlwaysAllow", "IfHealthyBudget"},
		"spec rule": {
			"{minAvailable: null, maxUnavailable: null}", "{minAvailable: 0, maxUnavailable: null}", "{minAvailable: " + most + ", maxUnavailable: null}",
			"{minAvailable: 50%, maxUnavailable: null}", "{minAvailable: 100%, maxUnavailable: null}", "{minAvailable: null, maxUnavailable: 0}",
			"{minAvailable: null, maxUnavailable: 1}", "{minAvailable: null, maxUnavailable: 1%}", "{minAvailable: null, maxUnavailable: " + most + "}",
		},
	},
}

// The quotas are ample, since the first pods to ask would get the room. None names cpu or memory alone, which would refuse pods that have no request.
var quotas = []manifest{
	{
		name: "Quota",
		text: "{apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: {pods: 100}}}",
		knobs: knobs{"spec.hard": {
			absent, "{count/pods: 1k, services: 9, configmaps: 9, secrets: 0, replicationcontrollers: 9, resourcequotas: 9}",
			"{requests.storage: 7Ei, persistentvolumeclaims: 50, none.storageclass.storage.k8s.io/requests.storage: 1Ti, $T.storageclass.storage.k8s.io/persistentvolumeclaims: 9}",
			"{services.nodeports: 99, services.loadbalancers: 9, count/services: 9, count/replicasets.apps: 50, count/jobs.batch: 50, count/Pods: 0, count/widgets.example.com: 0}",
			"{requests.ephemeral-storage: 1Pi, limits.ephemeral-storage: 1Pi, ephemeral-storage: 1Pi, requests.example.com/Widget: 999, hugepages-2Mi: 1Ti, requests.hugepages-2Mi: 1Ti}",
		}},
	},
	{
		name:  "ScopedQuota",
		text:  "{apiVersion: v1, kind: ResourceQuota, metadata: {name: scoped}, spec: {hard: {pods: 100}}}",
		fixed: knobs{"spec.scopes": {"[BestEffort]", "[NotBestEffort, NotTerminating]", "[Terminating]", "[PriorityClass]", "[CrossNamespacePodAffinity]"}},
		knobs: knobs{
			"spec.hard": {"{pods: 1e3}", "{count/pods: 100, requests.example.com/Widget: 999}"},
			"spec.scopeSelector": {
				absent, scope("PriorityClass, operator: In, values: [system-cluster-critical]"), scope("PriorityClass, operator: NotIn, values: [System-Cluster-Critical]"),
				scope("PriorityClass, operator: DoesNotExist"), scope("NotTerminating, operator: Exists"), scope("VolumeAttributesClass, operator: Exists"),
			},
		},
	},
}

func scope(expression string) string { return "{matchExpressions: [{scopeName: " + expression + "}]}" }

// meteredPod has every request and limit, which a quota on compute demands. Its priority class keeps the quota to it alone.
var meteredPod = []manifest{
	{
		name: "ComputeQuota",
		text: `{apiVersion: v1, kind: ResourceQuota, metadata: {name: compute}, spec: {hard: {cpu: 1k, memory: 1Pi},
			scopeSelector: ` + scope("PriorityClass, operator: In, values: [system-node-critical]") + `}}`,
		knobs: knobs{"spec.hard": {"{requests.cpu: 1k, limits.cpu: 1k, requests.memory: 1Pi, limits.memory: 1P}", "{cpu: 1k, pods: 9}"}},
	},
	{
		name: "MeteredPod",
		text: `{apiVersion: v1, kind: Pod, metadata: {name: metered}, spec: {nodeName: $T-b, priorityClassName: system-node-critical,
			containers: [{name: app, image: v1, resources: {limits: {cpu: 1, memory: 1Gi}}}]}}`,
		knobs: knobs{"spec.activeDeadlineSeconds": {most}, "spec." + imageField: {"lab/exit:0", lab.ImageNeverReady}},
		fixed: knobs{
			"spec.containers[0].resources.requests": {"{cpu: 0, memory: 0}", "{cpu: 0.0001, memory: 1500m}"},
			"spec.resources":                        {"{limits: {cpu: 8}}", "{requests: {memory: 3G}, limits: {memory: 4G}}"},
			"spec.initContainers": {
				"[{name: init, image: init, resources: {limits: {cpu: 2, memory: 1M}}}]",
				"[{name: side, image: side, restartPolicy: Always, resources: {limits: {cpu: 1, memory: 1e3}}}, {name: init, image: init, resources: {limits: {cpu: 1500m, memory: 1}}}]",
			},
		},
	},
}

var accessModes = []string{"[ReadWriteOnce, ReadOnlyMany]", "[ReadWriteMany]", "[ReadWriteOncePod]", "[ReadWriteOnce, ReadWriteOnce]"}

func volume(name, size string) manifest {
	return manifest{
		name: name + "Volume", global: true,
		text: `{apiVersion: v1, kind: PersistentVolume, metadata: {name: $T-` + name + `}, spec: {storageClassName: $T,
			accessModes: [ReadWriteOnce], capacity: {storage: ` + size + `}, csi: {driver: $T.example, volumeHandle: ` + name + `}}}`,
		knobs: knobs{
			"metadata.labels.Disk":               {absent, "Fast", "fast"},
			"spec.persistentVolumeReclaimPolicy": {"Retain", "Delete"},
			"spec.mountOptions":                  {absent, "[ro]"},
		},
		fixed: knobs{
			"metadata.annotations[pv.kubernetes.io/provisioned-by]":         {"$T.example"},
			"metadata.annotations[volume.beta.kubernetes.io/storage-class]": {"$T", "$T-other"},

			"spec.accessModes":      accessModes,
			"spec.capacity.storage": {size + "i"},
			"spec.volumeMode":       {"Filesystem", "Block"},
			"spec.claimRef":         {"{namespace: $T, name: " + name + "}", "{namespace: $T, name: data, uid: another}"},
			"spec.nodeAffinity":     {"{required: {nodeSelectorTerms: [{matchExpressions: [{key: Disk, operator: Exists}]}]}}"},
			"spec source": {
				"{volumeAttributesClassName: gold}",
				"{csi: null, nfs: {server: nfs.example, path: /}}",
				"{csi: null, iscsi: {targetPortal: 'iscsi.example:3260', iqn: 'iqn.2001-04.example:$T-" + name + "', lun: 0}}",
				"{csi: null, fc: {wwids: [$T-" + name + "]}}",
			},
		},
	}
}

var storage = []manifest{
	volume("small", "1G"),
	volume("large", "3G"),
	{
		name: "Claim",
		text: "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: $T, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1G}}}}",
		knobs: knobs{
			"spec.resources.requests.storage":                          {"1000M", "1000000001", "4G"},
			"metadata.annotations[volume.kubernetes.io/selected-node]": {absent, "$T-b"},
		},
		fixed: knobs{
			"metadata.annotations[volume.beta.kubernetes.io/storage-class]": {"$T"},

			"spec.accessModes":               accessModes,
			"spec.volumeMode":                {"Filesystem", "Block"},
			"spec.volumeName":                {"$T-large", "$T-small"},
			"spec.storageClassName":          {absent, `""`, "$T-other"},
			"spec.volumeAttributesClassName": {`""`, "gold"},
			"spec.selector":                  {"{}", "{matchLabels: {Disk: Fast}}", "{matchExpressions: [{key: Disk, operator: DoesNotExist}]}"},
			"spec.dataSource":                {"{kind: PersistentVolumeClaim, name: origin}"},
		},
	},
	{
		name: "Class", global: true,
		text:  "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $T}, provisioner: $T.example}",
		knobs: knobs{"allowVolumeExpansion": switches},
		fixed: knobs{
			"volumeBindingMode": {"WaitForFirstConsumer"},
			"provisioner":       {"kubernetes.io/no-provisioner", "kubernetes.io/aws-ebs", "Example.com/Disk"},
		},
	},
	{
		name:  "ClaimUser",
		text:  "{apiVersion: v1, kind: Pod, metadata: {name: user}, spec: {nodeName: $T-b, containers: [{name: app, image: v1}], " + mountsData + "}}",
		knobs: knobs{"spec." + imageField: {"v2", "lab/exit:0"}},
		fixed: knobs{"spec.volumes[0].persistentVolumeClaim.readOnly": {"true"}, "spec placement": {"{nodeName: null, schedulerName: none}", "{nodeName: $T-a}"}},
	},
}

var node = manifest{
	name: "Node", global: true, lasting: true,
	text: "{apiVersion: v1, kind: Node, metadata: {name: $T-a}}",
	knobs: knobs{
		"metadata.labels.Disk":                   {absent, "Fast", `"1"`},
		"metadata.labels[beta.kubernetes.io/os]": {absent, "Linux"},
		"spec.unschedulable":                     switches,
		"spec.taints": {
			absent, "[{key: repair, effect: NoSchedule}]", "[{key: repair, effect: NoExecute}]", "[{key: repair, effect: PreferNoSchedule}]",
			"[{key: Repair, effect: NoExecute}]", "[{key: repair, value: soon, effect: NoExecute}, {key: repair, effect: NoSchedule}]",
		},
	},
}

const scratchClaim = "{volumeClaimTemplate: {spec: {storageClassName: none, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}"

var scratchPod = manifest{
	name: "ScratchPod",
	text: `{apiVersion: v1, kind: Pod, metadata: {name: scratch, labels: {app: stray}}, spec: {nodeName: $T-b, containers: [{name: app, image: v1}],
		volumes: [{name: tmp, ephemeral: ` + scratchClaim + `}, {name: more, ephemeral: ` + scratchClaim + `}]}}`,
	knobs: knobs{"spec." + imageField: {"v2", "lab/exit:0"}},
	fixed: knobs{"metadata.name": {longName(248)}, "spec.volumes[0].ephemeral.volumeClaimTemplate.metadata": {"{labels: {Tier: ''}, annotations: {note: a}}"}},
}

// loosePod has no controller at first, so the workload may adopt it.
// It starts only when the user advances it, since a manager might otherwise rank it just before its start or just after.
var loosePod = manifest{
	name:  "LoosePod",
	text:  "{apiVersion: v1, kind: Pod, metadata: {name: loose, labels: {app: app}}, spec: {nodeName: $T-a, containers: [{name: app, image: " + lab.ImageManual + "}]}}",
	knobs: knobs{"metadata.labels.app": {"app", "App", "stray"}, "metadata.labels.Tier": {absent, "Back"}},
	fixed: join(podKnobs, knobs{
		"metadata.name": {"app-4", "app-7"},
		// It is the cheapest or the dearest, since a tie would leave the choice to chance.
		"metadata.annotations[controller.kubernetes.io/pod-deletion-cost]": {`"-9"`, `"` + most + `"`},
		"spec.tolerations": {
			"[{key: repair, operator: Exists, effect: NoExecute, tolerationSeconds: -1}]", "[{operator: Exists, effect: NoExecute, tolerationSeconds: 0}]",
			"[{operator: Exists, effect: NoExecute, tolerationSeconds: " + most + "}]",
		},
	}),
}

var handKept = []manifest{
	{
		// A new leader deletes Endpoints that have no Service, so the Service is lasting, or a swap would make a difference.
		name: "ManualService", lasting: true,
		text:  "{apiVersion: v1, kind: Service, metadata: {name: manual}, spec: {clusterIP: None, ports: [{port: 80}]}}",
		knobs: join(serviceLabels, knobs{"spec.selector": {absent, absent, "{app: app}"}}),
	},
	{
		name: "Endpoints",
		text: "{apiVersion: v1, kind: Endpoints, metadata: {name: manual}, subsets: [{ports: [{port: 80}], addresses: [{ip: 192.0.2.7}]}]}",
		knobs: join(serviceLabels, knobs{
			"metadata.labels[endpointslice.kubernetes.io/skip-mirror]":               {absent, `"true"`, `"True"`, `"false"`},
			"metadata.annotations[control-plane.alpha.kubernetes.io/leader]":         {absent, `""`},
			"metadata.annotations[kubectl.kubernetes.io/last-applied-configuration]": {absent, `"{}"`},
			"metadata.annotations.Note":                                              {absent, "a"},
			"subsets": {
				absent, "[{addresses: [{ip: 192.0.2.7}]}]", "[{ports: [{port: 81}], addresses: [{ip: 192.0.2.7}], notReadyAddresses: [{ip: 192.0.2.8}]}]",
				"[{ports: [{port: 80}], addresses: [{ip: 192.0.2.7}, {ip: 192.0.2.7}], notReadyAddresses: [{ip: 192.0.2.7}]}]",
				"[{ports: [{port: 80, appProtocol: HTTP}], addresses: [{ip: '2001:db8::7', hostname: db, nodeName: $T-a}, {ip: 192.0.2.7, targetRef: {kind: Pod, name: far}}]}]",
				"[{ports: [{name: a, port: 1}, {name: b, port: 65535, protocol: SCTP}], addresses: [{ip: 192.0.2.7}]}, {ports: [{name: a, port: 1}], addresses: [{ip: 192.0.2.8}]}]",
			},
		}),
	},
}

// autoscaled has no metrics, so only the HPA's bounds move its target.
var autoscaled = []manifest{
	{
		name: "Target", lasting: true,
		text: `{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: target}, spec: {replicas: 2, selector: {matchLabels: {app: target}},
			template: ` + template("target", "v1", "$T-b", "") + `}}`,
		knobs: knobs{"spec.replicas": {"0", "1", "4"}},
	},
	{
		name: "Autoscaler",
		text: `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: scaler},
			spec: {scaleTargetRef: {apiVersion: apps/v1, kind: ReplicaSet, name: target}, maxReplicas: 3}}`,
		knobs: knobs{
			"spec.minReplicas":    {absent, "2", "3"},
			"spec.maxReplicas":    {"1", "3", most},
			"spec.behavior":       {absent, "{scaleUp: {selectPolicy: Disabled}, scaleDown: {selectPolicy: Disabled, stabilizationWindowSeconds: 0}}"},
			"spec.scaleTargetRef": {"{apiVersion: apps/v9, kind: ReplicaSet, name: target}", "{apiVersion: apps/v1, kind: replicaset, name: target}", "{apiVersion: apps/v1, kind: ReplicaSet, name: Target}"},
			"spec.metrics": {
				absent, "[{type: External, external: {metric: {name: Queue}, target: {type: Value, value: 1m}}}]",
				"[{type: Pods, pods: {metric: {name: load}, target: {type: AverageValue, averageValue: 1}}}, {type: ContainerResource, containerResource: {name: memory, container: app, target: {type: AverageValue, averageValue: 1Mi}}}]",
			},
		},
	},
}

// dependent names an owner that does not exist, or none, in unusual ways.
var dependent = manifest{
	name: "Dependent",
	text: "{apiVersion: v1, kind: ConfigMap, metadata: {name: dependent}}",
	knobs: knobs{"metadata.ownerReferences": {
		"[]", "[{apiVersion: apps/v1, kind: Deployment, name: app, uid: gone}]", "[{apiVersion: apps/v1, kind: deployment, name: app, uid: gone}]",
		"[{apiVersion: apps/v9, kind: Deployment, name: app, uid: gone}]", "[{apiVersion: v1, kind: Node, name: $T-a, uid: gone, blockOwnerDeletion: true}]",
	}},
}

// companions come in groups, whose members need each other.
var companions = [][]manifest{{service}, {budget}, quotas, meteredPod, storage, {node}, {scratchPod}, {loosePod}, handKept, autoscaled, {dependent}}
