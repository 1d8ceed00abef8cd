// Package gates names the feature gates that bear on the loops.
//
// A loop learns from the API server which features a cluster has: it honours a field that is present, and runs if its API is served.
// So turning a gate on is seldom needed. Turning one off by name stops that behaviour, as it does upstream.
package gates

// A Gate is a name that --feature-gates takes.
type Gate string

// Each of these switches a whole loop.
const (
	ClusterTrustBundle     Gate = "ClusterTrustBundle"
	DRADeviceTaints        Gate = "DRADeviceTaints"
	DRAResourcePoolStatus  Gate = "DRAResourcePoolStatus"
	GenericWorkload        Gate = "GenericWorkload"
	PodCertificateRequest  Gate = "PodCertificateRequest"
	StorageVersionAPI      Gate = "StorageVersionAPI"
	StorageVersionMigrator Gate = "StorageVersionMigrator"
)

// Each of these switches one behaviour of a loop.
const (
	DRADeviceTaintRules                         Gate = "DRADeviceTaintRules"
	DRAWorkloadResourceClaims                   Gate = "DRAWorkloadResourceClaims"
	DeploymentReplicaSetTerminatingReplicas     Gate = "DeploymentReplicaSetTerminatingReplicas"
	HPAGeneration                               Gate = "HPAGeneration"
	HPAScaleToZero                              Gate = "HPAScaleToZero"
	MaxUnavailableStatefulSet                   Gate = "MaxUnavailableStatefulSet"
	MutableSchedulingDirectivesForSuspendedJobs Gate = "MutableSchedulingDirectivesForSuspendedJobs"
	PersistentVolumeClaimUnusedSinceTime        Gate = "PersistentVolumeClaimUnusedSinceTime"
	StatefulSetRecreateStrategy                 Gate = "StatefulSetRecreateStrategy"
	WorkloadWithJob                             Gate = "WorkloadWithJob"
)

// The gates above, by their stage in 1.37. --feature-gates can set a whole stage at once, with AllAlpha or AllBeta.
var (
	Alpha = []Gate{DRAResourcePoolStatus, StatefulSetRecreateStrategy, StorageVersionAPI, WorkloadWithJob}
	Beta  = []Gate{
		DRAWorkloadResourceClaims, DeploymentReplicaSetTerminatingReplicas, GenericWorkload, HPAGeneration, HPAScaleToZero,
		MaxUnavailableStatefulSet, MutableSchedulingDirectivesForSuspendedJobs, PersistentVolumeClaimUnusedSinceTime,
	}
	// Stable gates can be turned off only in earlier releases.
	Stable = []Gate{ClusterTrustBundle, DRADeviceTaintRules, DRADeviceTaints, PodCertificateRequest, StorageVersionMigrator}
)

// Settings holds the gates that the command line names. A nil value names none.
type Settings map[Gate]bool

// Off reports whether a gate has been turned off.
func (s Settings) Off(gate Gate) bool {
	on, named := s[gate]
	return named && !on
}

// On reports whether a gate has been turned on by name. It is for the few features that nothing on the API server gives away.
func (s Settings) On(gate Gate) bool { return s[gate] }
