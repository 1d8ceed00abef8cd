package leaderelection

import "time"

// Config names a Lease and says how it is held.
type Config struct {
	Namespace, Name string
	// Identity tells this candidate from all others, earlier runs on the same host included.
	Identity string
	// Description, unless it is empty, is kept on the Lease while this candidate holds it. [DescriptionOf] reads it.
	Description string
	// LeaseDuration is how long rivals wait after the last renewal that they saw.
	LeaseDuration time.Duration
	// RenewDeadline is how long the leader may write after it sent its last successful renewal.
	// It must be shorter than LeaseDuration.
	RenewDeadline time.Duration
	// RetryPeriod is the time between renewals, and between attempts that fail.
	RetryPeriod time.Duration
	// Coordinated makes this candidate give way to the Lease's preferredHolder, as the gate CoordinatedLeaderElection asks.
	Coordinated bool
}
