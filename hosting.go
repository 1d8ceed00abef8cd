package minikcm

import (
	"errors"
	"fmt"

	"github.com/minikcm/minikcm/options"
)

// This file has what a program needs to run the managers of real clusters.

// Lease has the manager stand by until it holds kube-controller-manager's Lease, and release that when it is stopped.
// [Start] then returns once the API server has answered, and [Manager.Ready] tells the rest.
// The --leader-elect-* [Flags] name and time the Lease.
//
// The holder keeps every other manager idle, so give it Loops("*") or a Lease of its own.
func Lease() Option { return func(s *settings) { s.lease = true } }

// Cluster names the cluster in each log line, and in the label "cluster" of each metric.
// Managers with different names can share a registry.
func Cluster(name string) Option { return func(s *settings) { s.cluster = name } }

// RootCA gives, as PEM, the CAs by which pods know the API server. Without it they are those of the rest.Config.
func RootCA(bundle []byte) Option {
	return withKey(func(f *options.Flags) error { return f.UseRootCA(bundle) })
}

// ServiceAccountKey gives, as PEM, the key that signs the tokens in Secrets. Pods get their tokens from the API server without it.
func ServiceAccountKey(key []byte) Option {
	return withKey(func(f *options.Flags) error { return f.UseServiceAccountKey(key) })
}

// SigningCA gives, as PEM, the CA that signs certificate requests, without which no node can join by a bootstrap token.
// It serves the named signers, such as "kubernetes.io/kubelet-serving", or else all four.
func SigningCA(certificate, key []byte, signerNames ...string) Option {
	return withKey(func(f *options.Flags) error { return f.UseSigningCA(certificate, key, signerNames...) })
}

func withKey(use func(*options.Flags) error) Option {
	return func(s *settings) { s.keys = append(s.keys, use) }
}

// Ready returns nil if the loops work, or could if this manager led. Otherwise it gives the reasons, as the command's /readyz does.
// It sends no request.
func (m *Manager) Ready() error {
	select {
	case <-m.done:
		return errors.Join(errors.New("the manager has stopped"), m.err)
	default:
	}
	var problems []error
	for _, check := range m.supervisor.Ready() {
		if check.Err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", check.Name, check.Err))
		}
	}
	return errors.Join(problems...)
}

// Leading reports whether the manager holds its Lease. One that has none leads for as long as it runs.
func (m *Manager) Leading() bool { return m.supervisor.Leading() }
