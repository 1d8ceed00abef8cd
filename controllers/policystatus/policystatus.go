// Package policystatus writes the status of each ValidatingAdmissionPolicy: the generation that has been seen,
// and warnings about expressions that do not compile against the schemas of the kinds that the policy matches.
//
// It reads policies, discovery and OpenAPI documents. The check needs CEL, which would double the size of this program,
// so the companion program minikcm-typecheck makes it. The warnings are only advice, and never change what is admitted.
package policystatus

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/minikcm/minikcm/loop"
)

const (
	fieldManager = "validatingadmissionpolicy-status"
	// notChecked begins the warning that stands in for the result of a check which could not be made.
	notChecked = "No type check was made: "
	// schemaDelay is how long the schema of a new CRD may take to be published.
	schemaDelay = 3 * time.Second
)

type (
	policy  = admissionv1.ValidatingAdmissionPolicy
	warning = admissionv1.ExpressionWarning
)

var policies = loop.Typed[*policy](loop.API{
	Group: admissionv1.GroupName, Version: "v1", Kind: "ValidatingAdmissionPolicy", Resource: "validatingadmissionpolicies",
}).Optional()

type controller struct {
	ask       companion
	policies  *loop.Kind[*policy]
	discovery *loop.Discovery
	// waited holds the generation of a policy whose check has already been put off once, for a schema.
	waited *loop.Memory[int64]
}

// Setup watches ValidatingAdmissionPolicies, and reconciles each one when it changes.
func Setup(l *loop.Loop) { setup(l, runCompanion) }

func setup(l *loop.Loop, ask companion) {
	c := &controller{ask: ask, policies: loop.Watch(l, policies), discovery: loop.Discover(l)}
	c.waited = loop.NewMemory[int64](c.policies)
	loop.Reconcile(c.policies, "validatingadmissionpolicy-status", c.reconcile)
	loop.Explainer(c.policies, explain)
}

func (c *controller) reconcile(p *loop.Pass, target *policy) error {
	isObserved := target.Status.ObservedGeneration >= target.Generation
	if isObserved && !slices.ContainsFunc(warningsOf(target), isNotChecked) {
		return nil
	}
	found, checkErr := c.check(p, target)
	if loop.Postponed(checkErr) || p.Context().Err() != nil {
		return checkErr
	}
	if waited, _ := c.waited.Get(target); found.LacksSchema && waited != target.Generation {
		c.waited.Set(target, target.Generation)
		p.WakeAfter(schemaDelay)
		return nil
	}
	// Clients wait for observedGeneration, so it is written even without a check. That is then tried again.
	if checkErr != nil {
		found.Warnings = []warning{{FieldRef: "spec", Warning: notChecked + checkErr.Error()}}
	}
	var writeErr error
	repeatsFailure := checkErr != nil && slices.ContainsFunc(warningsOf(target), isNotChecked)
	if !isObserved || !repeatsFailure {
		writeErr = c.writeStatus(p, target, found.Warnings)
	}
	if errors.Is(checkErr, errNoCompanion) {
		p.WakeAfter(time.Minute)
		return writeErr
	}
	return errors.Join(checkErr, writeErr)
}

// writeStatus applies the fields under upstream's name, so that either manager can take back what the other has said.
func (c *controller) writeStatus(p *loop.Pass, target *policy, warnings []warning) error {
	typeChecking := loop.Fields{"expressionWarnings": append([]warning{}, warnings...)}
	status := loop.Fields{"observedGeneration": target.Generation, "typeChecking": typeChecking}
	patch := loop.Patch{Apply: true, FieldManager: fieldManager, Subresource: "status", Fields: loop.Fields{"status": status}}
	_, err := c.policies.Patch(p, target, patch)
	return err
}

func warningsOf(target *policy) []warning {
	return cmp.Or(target.Status.TypeChecking, &admissionv1.TypeChecking{}).ExpressionWarnings
}

func isNotChecked(w warning) bool { return strings.HasPrefix(w.Warning, notChecked) }
