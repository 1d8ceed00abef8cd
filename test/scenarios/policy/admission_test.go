package policy

import (
	"testing"

	"github.com/minikcm/minikcm/test/scene"
)

func TestAnAdmissionPolicyIsTypeChecked(t *testing.T) {
	s := scene.Shared(t)
	const result = "{.status.observedGeneration} {.status.typeChecking.expressionWarnings[*].fieldRef}"
	s.Create("policy/$NS", `spec: {paramKind: {apiVersion: v1, kind: ConfigMap},
		validations: [{expression: "object.spec.replicas < 5"}, {expression: "object.spec.copies < 5"}, {expression: "params.size == 1"}],
		matchConstraints: {resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE], resources: [deployments]}]}}`)
	s.Await("policy/$NS", result, "1 spec.validations[1].expression spec.validations[2].expression")
	s.Expect("policy/$NS", `{.metadata.managedFields[?(@.subresource=="status")].manager}`, "validatingadmissionpolicy-status")
	s.Patch("policy/$NS", `spec: {validations: [{expression: "object.spec.replicas < 5"}]}`)
	s.Await("policy/$NS", "{.status.observedGeneration} {.status.typeChecking}", "2 {}")
}

func TestAnAdmissionPolicyIsCheckedAgainstANewCRD(t *testing.T) {
	s := scene.Shared(t)
	s.Create("crd/gadgets.$NS.example", `spec: {group: $NS.example, scope: Namespaced, names: {kind: Gadget, plural: gadgets},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}}]}`)
	s.Await("crd/gadgets.$NS.example", scene.Condition("Established"), "True InitialNamesAccepted")
	s.Create("policy/$NS", `spec: {validations: [{expression: "object.size < 5"}, {expression: "object.weight < 5"}],
		matchConstraints: {resourceRules: [{apiGroups: [$NS.example], apiVersions: [v1], operations: [CREATE], resources: [gadgets]}]}}`)
	s.Await("policy/$NS", "{.status.typeChecking.expressionWarnings[*].fieldRef}", "spec.validations[1].expression")
}
