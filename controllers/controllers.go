// Package controllers lists the built-in loops.
package controllers

import (
	"time"

	"github.com/minikcm/minikcm/controllers/aggregation"
	"github.com/minikcm/minikcm/controllers/attachdetach"
	"github.com/minikcm/minikcm/controllers/autoscaler"
	"github.com/minikcm/minikcm/controllers/binder"
	"github.com/minikcm/minikcm/controllers/bootstrapsigner"
	"github.com/minikcm/minikcm/controllers/cronjob"
	"github.com/minikcm/minikcm/controllers/csrapproving"
	"github.com/minikcm/minikcm/controllers/csrcleaner"
	"github.com/minikcm/minikcm/controllers/csrsigning"
	"github.com/minikcm/minikcm/controllers/daemonset"
	"github.com/minikcm/minikcm/controllers/deployment"
	"github.com/minikcm/minikcm/controllers/disruption"
	"github.com/minikcm/minikcm/controllers/endpoints"
	"github.com/minikcm/minikcm/controllers/endpointslice"
	"github.com/minikcm/minikcm/controllers/ephemeral"
	"github.com/minikcm/minikcm/controllers/expander"
	"github.com/minikcm/minikcm/controllers/garbagecollector"
	"github.com/minikcm/minikcm/controllers/job"
	"github.com/minikcm/minikcm/controllers/legacytoken"
	"github.com/minikcm/minikcm/controllers/mirroring"
	"github.com/minikcm/minikcm/controllers/namespace"
	"github.com/minikcm/minikcm/controllers/nodeipam"
	"github.com/minikcm/minikcm/controllers/nodelifecycle"
	"github.com/minikcm/minikcm/controllers/nodettl"
	"github.com/minikcm/minikcm/controllers/podgc"
	"github.com/minikcm/minikcm/controllers/protection"
	"github.com/minikcm/minikcm/controllers/quota"
	"github.com/minikcm/minikcm/controllers/replicaset"
	"github.com/minikcm/minikcm/controllers/resourceclaim"
	"github.com/minikcm/minikcm/controllers/rootca"
	"github.com/minikcm/minikcm/controllers/serviceaccount"
	"github.com/minikcm/minikcm/controllers/servicecidr"
	"github.com/minikcm/minikcm/controllers/statefulset"
	"github.com/minikcm/minikcm/controllers/tainteviction"
	"github.com/minikcm/minikcm/controllers/tokencleaner"
	"github.com/minikcm/minikcm/controllers/tokensecret"
	"github.com/minikcm/minikcm/controllers/ttlafterfinished"
	"github.com/minikcm/minikcm/loop"
)

// Config holds the settings of each loop that has any.
type Config struct {
	AttachDetach  attachdetach.Config
	Autoscaler    autoscaler.Config
	Binder        binder.Config
	CSRSigning    csrsigning.Config
	EndpointSlice endpointslice.Config
	Endpoints     endpoints.Config
	LegacyToken   legacytoken.Config
	Mirroring     mirroring.Config
	Namespace     namespace.Config
	NodeIPAM      nodeipam.Config
	NodeLifecycle nodelifecycle.Config
	PodGC         podgc.Config
	Quota         quota.Config
	RootCA        rootca.Config
	TaintEviction tainteviction.Config
	TokenSecret   tokensecret.Config
}

// All lists every controller that upstream knows. One without a Setup is a name
// that --controllers accepts, with no loop behind it.
func All(c Config) []loop.Spec {
	return []loop.Spec{
		{Name: "bootstrap-signer-controller", Alias: "bootstrapsigner", Account: "bootstrap-signer", OffByDefault: true, Setup: bootstrapsigner.Setup},
		{Name: "certificatesigningrequest-approving-controller", Alias: "csrapproving", Account: "certificate-controller", Setup: csrapproving.Setup},
		{Name: "certificatesigningrequest-cleaner-controller", Alias: "csrcleaner", Account: "certificate-controller", Setup: csrcleaner.Setup},
		{Name: "certificatesigningrequest-signing-controller", Alias: "csrsigning", Account: "certificate-controller", Setup: c.CSRSigning.Setup},
		{Name: "clusterrole-aggregation-controller", Alias: "clusterrole-aggregation", Account: "clusterrole-aggregation-controller", Setup: aggregation.Setup},
		{Name: "cronjob-controller", Alias: "cronjob", Account: "cronjob-controller", Setup: cronjob.Setup},
		{Name: "daemonset-controller", Alias: "daemonset", Account: "daemon-set-controller", Setup: daemonset.Setup},
		{Name: "deployment-controller", Alias: "deployment", Account: "deployment-controller", Setup: deployment.Setup},
		{Name: "disruption-controller", Alias: "disruption", Account: "disruption-controller", Setup: disruption.Setup},
		{Name: "endpoints-controller", Alias: "endpoint", Account: "endpoint-controller", Urgent: true, Setup: c.Endpoints.Setup},
		{Name: "endpointslice-controller", Alias: "endpointslice", Account: "endpointslice-controller", Urgent: true, Setup: c.EndpointSlice.Setup},
		{
			Name: "endpointslice-mirroring-controller", Alias: "endpointslicemirroring", Account: "endpointslicemirroring-controller",
			RefusalPause: 4 * time.Second, // Upstream sends six requests in the first minute of a refusal.
			Urgent:       true,
			Setup:        c.Mirroring.Setup,
		},
		{Name: "ephemeral-volume-controller", Alias: "ephemeral-volume", Account: "ephemeral-volume-controller", Setup: ephemeral.Setup},
		{Name: "garbage-collector-controller", Alias: "garbagecollector", Account: "generic-garbage-collector", Workers: 20, Setup: garbagecollector.Setup},
		{Name: "horizontal-pod-autoscaler-controller", Alias: "horizontalpodautoscaling", Account: "horizontal-pod-autoscaler", Setup: c.Autoscaler.Setup},
		{Name: "job-controller", Alias: "job", Account: "job-controller", Setup: job.Setup},
		{Name: "legacy-serviceaccount-token-cleaner-controller", Alias: "legacy-service-account-token-cleaner", Account: "legacy-service-account-token-cleaner", Setup: c.LegacyToken.Setup},
		{Name: "namespace-controller", Alias: "namespace", Account: "namespace-controller", Workers: 10, Setup: c.Namespace.Setup},
		{Name: "node-ipam-controller", Alias: "nodeipam", Account: "node-controller", Setup: c.NodeIPAM.Setup},
		{Name: "node-lifecycle-controller", Alias: "nodelifecycle", Account: "node-controller", Urgent: true, Workers: 8, Setup: c.NodeLifecycle.Setup},
		{Name: "persistentvolume-attach-detach-controller", Alias: "attachdetach", Account: "attachdetach-controller", Setup: c.AttachDetach.Setup},
		{Name: "persistentvolume-binder-controller", Alias: "persistentvolume-binder", Account: "persistent-volume-binder", Setup: c.Binder.Setup},
		{Name: "persistentvolume-expander-controller", Alias: "persistentvolume-expander", Account: "expand-controller", Setup: expander.Setup},
		{Name: "persistentvolume-protection-controller", Alias: "pv-protection", Account: "pv-protection-controller", Setup: protection.SetupVolumes},
		{Name: "persistentvolumeclaim-protection-controller", Alias: "pvc-protection", Account: "pvc-protection-controller", Setup: protection.SetupClaims},
		{
			Name: "pod-garbage-collector-controller", Alias: "podgc", Account: "pod-garbage-collector",
			RefusalPause: 30 * time.Second, // Upstream sends three requests a minute.
			Setup:        c.PodGC.Setup,
		},
		{Name: "replicaset-controller", Alias: "replicaset", Account: "replicaset-controller", Setup: replicaset.Setup},
		{Name: "replicationcontroller-controller", Alias: "replicationcontroller", Account: "replication-controller", Setup: replicaset.SetupLegacy},
		{Name: "resourceclaim-controller", Alias: "resource-claim-controller", Account: "resource-claim-controller", Setup: resourceclaim.Setup},
		{Name: "resourcequota-controller", Alias: "resourcequota", Account: "resourcequota-controller", Setup: c.Quota.Setup},
		{Name: "root-ca-certificate-publisher-controller", Alias: "root-ca-cert-publisher", Account: "root-ca-cert-publisher", Setup: c.RootCA.Setup},
		{Name: "service-cidr-controller", Account: "service-cidrs-controller", Setup: servicecidr.Setup},
		{Name: "serviceaccount-controller", Alias: "serviceaccount", Account: "service-account-controller", Setup: serviceaccount.Setup},
		{Name: "serviceaccount-token-controller", Alias: "serviceaccount-token", Setup: c.TokenSecret.Setup},
		{Name: "statefulset-controller", Alias: "statefulset", Account: "statefulset-controller", Setup: statefulset.Setup},
		{Name: "taint-eviction-controller", Account: "node-controller", Workers: 8, Setup: c.TaintEviction.Setup},
		{Name: "token-cleaner-controller", Alias: "tokencleaner", Account: "token-cleaner", OffByDefault: true, Setup: tokencleaner.Setup},
		{Name: "ttl-controller", Alias: "ttl", Account: "ttl-controller", Setup: nodettl.Setup},
		{Name: "ttl-after-finished-controller", Alias: "ttl-after-finished", Account: "ttl-after-finished-controller", Setup: ttlafterfinished.Setup},
		{Name: "volumeattributesclass-protection-controller", Account: "volumeattributesclass-protection-controller", Setup: protection.SetupAttributesClasses},
		{Name: "validatingadmissionpolicy-status-controller"},
		{Name: "device-taint-eviction-controller"},
		{Name: "kube-apiserver-serving-clustertrustbundle-publisher-controller"},
		{Name: "podcertificaterequest-cleaner-controller"},
		{Name: "podgroup-protection-controller"},
		{Name: "resourcepoolstatusrequest-controller"},
		{Name: "selinux-warning-controller", OffByDefault: true},
		{Name: "storage-version-migrator-controller", Alias: "svm"},
		{Name: "storageversion-garbage-collector-controller", Alias: "storage-version-gc"},
		{Name: "service-lb-controller", Alias: "service"},
		{Name: "node-route-controller", Alias: "route"},
		{Name: "cloud-node-lifecycle-controller", Alias: "cloud-node-lifecycle"},
	}
}
