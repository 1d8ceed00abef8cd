// Package controllers is the table of the built-in loops. Each loop has a package of its own below this one, and one row in [All].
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
	"github.com/minikcm/minikcm/controllers/devicetaint"
	"github.com/minikcm/minikcm/controllers/disruption"
	"github.com/minikcm/minikcm/controllers/endpoints"
	"github.com/minikcm/minikcm/controllers/endpointslice"
	"github.com/minikcm/minikcm/controllers/ephemeral"
	"github.com/minikcm/minikcm/controllers/expander"
	"github.com/minikcm/minikcm/controllers/garbagecollector"
	"github.com/minikcm/minikcm/controllers/gates"
	"github.com/minikcm/minikcm/controllers/job"
	"github.com/minikcm/minikcm/controllers/legacytoken"
	"github.com/minikcm/minikcm/controllers/migrator"
	"github.com/minikcm/minikcm/controllers/mirroring"
	"github.com/minikcm/minikcm/controllers/namespace"
	"github.com/minikcm/minikcm/controllers/nodeipam"
	"github.com/minikcm/minikcm/controllers/nodelifecycle"
	"github.com/minikcm/minikcm/controllers/nodettl"
	"github.com/minikcm/minikcm/controllers/podcertcleaner"
	"github.com/minikcm/minikcm/controllers/podgc"
	"github.com/minikcm/minikcm/controllers/policystatus"
	"github.com/minikcm/minikcm/controllers/poolstatus"
	"github.com/minikcm/minikcm/controllers/protection"
	"github.com/minikcm/minikcm/controllers/quota"
	"github.com/minikcm/minikcm/controllers/replicaset"
	"github.com/minikcm/minikcm/controllers/resourceclaim"
	"github.com/minikcm/minikcm/controllers/rootca"
	"github.com/minikcm/minikcm/controllers/selinux"
	"github.com/minikcm/minikcm/controllers/serviceaccount"
	"github.com/minikcm/minikcm/controllers/servicecidr"
	"github.com/minikcm/minikcm/controllers/statefulset"
	"github.com/minikcm/minikcm/controllers/storageversiongc"
	"github.com/minikcm/minikcm/controllers/tainteviction"
	"github.com/minikcm/minikcm/controllers/tokencleaner"
	"github.com/minikcm/minikcm/controllers/tokensecret"
	"github.com/minikcm/minikcm/controllers/trustbundle"
	"github.com/minikcm/minikcm/controllers/ttlafterfinished"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

// Config holds the settings of each loop that has any.
type Config struct {
	// These are the flags, other than --controllers, that switch a loop on.
	CollectGarbage, AllocateNodeCIDRs bool
	Gates                             gates.Settings

	// DeletionBrake is "hold" or "off". It is for the garbage collector and the namespace loop.
	DeletionBrake string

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

// All returns a row for every controller that upstream has. The rows without a Setup come last.
func All(c Config) []Controller {
	brake := c.DeletionBrake == "hold"
	c.Autoscaler.Gates, c.Namespace.Brake = c.Gates, brake
	return []Controller{{
		Name: "bootstrap-signer-controller", Alias: "bootstrapsigner", Account: "bootstrap-signer",
		Setup: bootstrapsigner.Setup, OffByDefault: true,
	}, {
		Name: "certificatesigningrequest-approving-controller", Alias: "csrapproving", Account: "certificate-controller",
		Setup: csrapproving.Setup,
	}, {
		Name: "certificatesigningrequest-cleaner-controller", Alias: "csrcleaner", Account: "certificate-controller",
		Setup: csrcleaner.Setup,
	}, {
		Name: "certificatesigningrequest-signing-controller", Alias: "csrsigning", Account: "certificate-controller",
		Setup: c.CSRSigning.Setup,
		Lacks: unless(len(c.CSRSigning.Signers) > 0, "--cluster-signing-cert-file and --cluster-signing-key-file"),
	}, {
		Name: "clusterrole-aggregation-controller", Alias: "clusterrole-aggregation", Account: "clusterrole-aggregation-controller",
		Setup: aggregation.Setup,
	}, {
		Name: "cronjob-controller", Alias: "cronjob", Account: "cronjob-controller",
		Setup: cronjob.Setup, WorkersFlag: "concurrent-cron-job-syncs", Needs: "job-controller",
	}, {
		Name: "daemonset-controller", Alias: "daemonset", Account: "daemon-set-controller",
		Setup: daemonset.Setup, WorkersFlag: "concurrent-daemonset-syncs",
	}, {
		Name: "deployment-controller", Alias: "deployment", Account: "deployment-controller",
		Setup: deployment.Config{Gates: c.Gates}.Setup, WorkersFlag: "concurrent-deployment-syncs", Needs: "replicaset-controller",
	}, {
		Name: "device-taint-eviction-controller", Account: "device-taint-eviction-controller",
		Setup: devicetaint.Config{Gates: c.Gates}.Setup, Workers: 8, WorkersFlag: "concurrent-device-taint-eviction-syncs",
		SwitchedOff: c.offByGate(gates.DRADeviceTaints),
	}, {
		Name: "disruption-controller", Alias: "disruption", Account: "disruption-controller",
		Setup: disruption.Setup, WorkersFlag: "concurrent-disruption-syncs",
	}, {
		Name: "endpoints-controller", Alias: "endpoint", Account: "endpoint-controller",
		Setup: c.Endpoints.Setup, Urgent: true, WorkersFlag: "concurrent-endpoint-syncs",
	}, {
		Name: "endpointslice-controller", Alias: "endpointslice", Account: "endpointslice-controller",
		Setup: c.EndpointSlice.Setup, Urgent: true, WorkersFlag: "concurrent-service-endpoint-syncs",
	}, {
		Name: "endpointslice-mirroring-controller", Alias: "endpointslicemirroring", Account: "endpointslicemirroring-controller",
		Setup: c.Mirroring.Setup, Urgent: true, WorkersFlag: "mirroring-concurrent-service-endpoint-syncs",
		RefusalPause: 4 * time.Second, // Upstream sends six requests in the first minute of a refusal.
	}, {
		Name: "ephemeral-volume-controller", Alias: "ephemeral-volume", Account: "ephemeral-volume-controller",
		Setup: ephemeral.Setup, WorkersFlag: "concurrent-ephemeralvolume-syncs",
	}, {
		Name: "garbage-collector-controller", Alias: "garbagecollector", Account: "generic-garbage-collector",
		Setup:             garbagecollector.Config{Brake: brake}.Setup,
		FinishesDeletions: true, Workers: 20, WorkersFlag: "concurrent-gc-syncs",
		SwitchedOff: unless(c.CollectGarbage, "--enable-garbage-collector is false"),
	}, {
		Name: "horizontal-pod-autoscaler-controller", Alias: "horizontalpodautoscaling", Account: "horizontal-pod-autoscaler",
		Setup: c.Autoscaler.Setup, WorkersFlag: "concurrent-horizontal-pod-autoscaler-syncs",
	}, {
		Name: "job-controller", Alias: "job", Account: "job-controller",
		Setup: job.Config{Gates: c.Gates}.Setup, WorkersFlag: "concurrent-job-syncs",
	}, {
		Name: "kube-apiserver-serving-clustertrustbundle-publisher-controller", Account: "kube-apiserver-serving-clustertrustbundle-publisher",
		Setup:       trustbundle.Config{Roots: c.RootCA.Bundle}.Setup,
		SwitchedOff: c.offByGate(gates.ClusterTrustBundle),
	}, {
		Name: "legacy-serviceaccount-token-cleaner-controller", Alias: "legacy-service-account-token-cleaner",
		Account: "legacy-service-account-token-cleaner",
		Setup:   c.LegacyToken.Setup,
	}, {
		Name: "namespace-controller", Alias: "namespace", Account: "namespace-controller",
		Setup: c.Namespace.Setup, FinishesDeletions: true, Workers: 10, WorkersFlag: "concurrent-namespace-syncs",
	}, {
		Name: "node-ipam-controller", Alias: "nodeipam", Account: "node-controller",
		Setup:       c.NodeIPAM.Setup,
		SwitchedOff: unless(c.AllocateNodeCIDRs, "it needs --allocate-node-cidrs"),
	}, {
		Name: "node-lifecycle-controller", Alias: "nodelifecycle", Account: "node-controller",
		Setup: c.NodeLifecycle.Setup, Urgent: true, Workers: 8,
	}, {
		Name: "persistentvolume-attach-detach-controller", Alias: "attachdetach", Account: "attachdetach-controller",
		Setup: c.AttachDetach.Setup,
	}, {
		Name: "persistentvolume-binder-controller", Alias: "persistentvolume-binder", Account: "persistent-volume-binder",
		Setup: c.Binder.Setup,
	}, {
		Name: "persistentvolume-expander-controller", Alias: "persistentvolume-expander", Account: "expand-controller",
		Setup: expander.Setup,
	}, {
		Name: "persistentvolume-protection-controller", Alias: "pv-protection", Account: "pv-protection-controller",
		Setup: protection.SetupVolumes, FinishesDeletions: true,
	}, {
		Name: "persistentvolumeclaim-protection-controller", Alias: "pvc-protection", Account: "pvc-protection-controller",
		Setup: protection.Config{Gates: c.Gates}.SetupClaims, FinishesDeletions: true,
	}, {
		Name: "pod-garbage-collector-controller", Alias: "podgc", Account: "pod-garbage-collector",
		Setup:        c.PodGC.Setup,
		RefusalPause: 30 * time.Second, // Upstream sends three requests a minute.
	}, {
		Name: "podcertificaterequest-cleaner-controller", Account: "podcertificaterequestcleaner",
		Setup:       podcertcleaner.Setup,
		SwitchedOff: c.offByGate(gates.PodCertificateRequest),
	}, {
		Name: "podgroup-protection-controller", Account: "podgroup-protection-controller",
		Setup: protection.SetupPodGroups, FinishesDeletions: true,
		SwitchedOff: c.offByGate(gates.GenericWorkload),
	}, {
		Name: "replicaset-controller", Alias: "replicaset", Account: "replicaset-controller",
		Setup: replicaset.Config{Gates: c.Gates}.Setup, WorkersFlag: "concurrent-replicaset-syncs",
	}, {
		Name: "replicationcontroller-controller", Alias: "replicationcontroller", Account: "replication-controller",
		Setup: replicaset.SetupLegacy, WorkersFlag: "concurrent-rc-syncs",
	}, {
		Name: "resourceclaim-controller", Alias: "resource-claim-controller", Account: "resource-claim-controller",
		Setup: resourceclaim.Config{Gates: c.Gates}.Setup, WorkersFlag: "concurrent-resourceclaim-syncs",
	}, {
		Name: "resourcepoolstatusrequest-controller", Account: "resourcepoolstatusrequest-controller",
		Setup:       poolstatus.Setup,
		SwitchedOff: c.offByGate(gates.DRAResourcePoolStatus),
	}, {
		Name: "resourcequota-controller", Alias: "resourcequota", Account: "resourcequota-controller",
		Setup: c.Quota.Setup, WorkersFlag: "concurrent-resource-quota-syncs",
	}, {
		Name: "root-ca-certificate-publisher-controller", Alias: "root-ca-cert-publisher", Account: "root-ca-cert-publisher",
		Setup:     c.RootCA.Setup,
		Furnishes: loop.Ref{API: kinds.ConfigMaps.API(), Name: "kube-root-ca.crt"},
	}, {
		Name: "selinux-warning-controller", Account: "selinux-warning-controller",
		Setup: selinux.Setup, OffByDefault: true,
	}, {
		Name: "service-cidr-controller", Account: "service-cidrs-controller",
		Setup: servicecidr.Setup,
	}, {
		Name: "serviceaccount-controller", Alias: "serviceaccount", Account: "service-account-controller",
		Setup:     serviceaccount.Setup,
		Furnishes: loop.Ref{API: kinds.ServiceAccounts.API(), Name: "default"},
	}, {
		Name: "serviceaccount-token-controller", Alias: "serviceaccount-token",
		Setup: c.TokenSecret.Setup, WorkersFlag: "concurrent-serviceaccount-token-syncs",
		Lacks: unless(c.TokenSecret.Key != nil, "--service-account-private-key-file"),
	}, {
		Name: "statefulset-controller", Alias: "statefulset", Account: "statefulset-controller",
		Setup: statefulset.Config{Gates: c.Gates}.Setup, WorkersFlag: "concurrent-statefulset-syncs",
	}, {
		Name: "storage-version-migrator-controller", Alias: "svm", Account: "storage-version-migrator-controller",
		Setup:       migrator.Setup,
		SwitchedOff: c.offByGate(gates.StorageVersionMigrator),
	}, {
		Name: "storageversion-garbage-collector-controller", Alias: "storage-version-gc", Account: "storage-version-garbage-collector",
		Setup:       storageversiongc.Setup,
		SwitchedOff: c.offByGate(gates.StorageVersionAPI),
	}, {
		Name: "taint-eviction-controller", Account: "node-controller",
		Setup: c.TaintEviction.Setup, Workers: 8,
	}, {
		Name: "token-cleaner-controller", Alias: "tokencleaner", Account: "token-cleaner",
		Setup: tokencleaner.Setup, OffByDefault: true,
	}, {
		Name: "ttl-controller", Alias: "ttl", Account: "ttl-controller",
		Setup: nodettl.Setup,
	}, {
		Name: "ttl-after-finished-controller", Alias: "ttl-after-finished", Account: "ttl-after-finished-controller",
		Setup: ttlafterfinished.Setup, WorkersFlag: "concurrent-ttl-after-finished-syncs",
	}, {
		Name: "validatingadmissionpolicy-status-controller", Account: "validatingadmissionpolicy-status-controller",
		Setup: policystatus.Setup, Workers: 2, WorkersFlag: "concurrent-validating-admission-policy-status-syncs",
	}, {
		Name: "volumeattributesclass-protection-controller", Account: "volumeattributesclass-protection-controller",
		Setup: protection.SetupAttributesClasses, FinishesDeletions: true,
	}, {
		Name: "service-lb-controller", Alias: "service",
	}, {
		Name: "node-route-controller", Alias: "route",
	}, {
		Name: "cloud-node-lifecycle-controller", Alias: "cloud-node-lifecycle",
	}}
}
