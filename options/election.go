package options

import (
	"fmt"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/minikcm/minikcm/leaderelection"
)

type electionFlags struct {
	enabled bool
	// embedded is set if a program that embeds the loops wants the election.
	embedded bool
	lease    leaderelection.Config
}

func (f *Flags) electionRows() []row {
	lease := &f.election.lease
	name := text.where(func(s string) bool { return len(validation.IsDNS1123Subdomain(s)) == 0 }, "it must be a lower-case DNS name")
	namespace := text.where(func(s string) bool { return len(validation.IsDNS1123Label(s)) == 0 }, "it must be a lower-case DNS label")
	return []row{
		{"leader-elect", "true", boolean.into(&f.election.enabled), "Write only while holding the Lease"},
		{"leader-elect-lease-duration", "15s", period.into(&lease.LeaseDuration), "How long rivals wait for a leader that has gone silent"},
		{"leader-elect-renew-deadline", "10s", period.into(&lease.RenewDeadline), "How long the leader may write after its last renewal"},
		{"leader-elect-retry-period", "2s", period.into(&lease.RetryPeriod), "Time between renewals"},
		{"leader-elect-resource-name", f.program.component, name.into(&lease.Name), "Name of the Lease"},
		{"leader-elect-resource-namespace", "kube-system", namespace.into(&lease.Namespace), "Namespace of the Lease"},
		{"leader-elect-resource-lock", "leases", oneOf("leases").unused(), "Kind of lock; there is no other"},
	}
}

// Campaign makes [Flags.ConfigFor] heed the flags of the leader election.
func (f *Flags) Campaign() { f.election.embedded = true }

func (f *Flags) resolveElection(cfg *Config) error {
	if !f.election.enabled {
		return nil
	}
	lease := f.election.lease
	// Rivals read the duration from the Lease, which holds whole seconds.
	if recorded := lease.LeaseDuration.Truncate(time.Second); recorded <= lease.RenewDeadline {
		return fmt.Errorf("--leader-elect-lease-duration: %v, in whole seconds, must be longer than --leader-elect-renew-deadline (%v)",
			lease.LeaseDuration, lease.RenewDeadline)
	}
	if lease.RenewDeadline <= lease.RetryPeriod {
		return fmt.Errorf("--leader-elect-renew-deadline: %v must be longer than --leader-elect-retry-period (%v)",
			lease.RenewDeadline, lease.RetryPeriod)
	}
	host, err := os.Hostname()
	if err != nil {
		return fmt.Errorf("--leader-elect: naming this candidate: %w", err)
	}
	lease.Identity = host + "_" + string(uuid.NewUUID())
	lease.Description = f.describe()
	lease.Coordinated = f.gateIsOn(coordinatedElectionGate)
	cfg.Election = &lease
	return nil
}
