// Minikcm-typecheck checks the expressions of one ValidatingAdmissionPolicy against OpenAPI schemas.
//
// minikcm runs it when a policy changes, and is thereby spared the size of CEL. It reads a question as JSON from its
// standard input, writes a verdict to its standard output, and touches neither the network nor any file.
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
)

// The types question and verdict mirror those of minikcm's package controllers/policystatus.
type question struct {
	Policy admissionv1.ValidatingAdmissionPolicy
	Kinds  []struct{ Group, Version, Kind, Resource string }
	// Documents holds OpenAPI v3 documents by their paths, such as "apis/apps/v1".
	Documents map[string]json.RawMessage
}

type verdict struct {
	Warnings []admissionv1.ExpressionWarning
	// LacksSchema is set if a kind was skipped, because no document describes it.
	LacksSchema bool
}

func main() {
	if len(os.Args) > 1 {
		fmt.Fprintln(os.Stderr, "minikcm-typecheck takes no arguments. minikcm runs it to check a ValidatingAdmissionPolicy.")
		os.Exit(2)
	}
	if err := run(os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(input io.Reader, output io.Writer) error {
	var q question
	if err := json.NewDecoder(input).Decode(&q); err != nil {
		return fmt.Errorf("reading the question: %w", err)
	}
	mapper := meta.NewDefaultRESTMapper(nil)
	for _, kind := range q.Kinds {
		version := schema.GroupVersion{Group: kind.Group, Version: kind.Version}
		resource := version.WithResource(kind.Resource)
		mapper.AddSpecific(version.WithKind(kind.Kind), resource, resource, meta.RESTScopeRoot)
	}
	schemas := newSchemas(q.Documents)
	checker := validating.TypeChecker{SchemaResolver: schemas, RestMapper: mapper}
	warnings := checker.Check(&q.Policy)
	return json.NewEncoder(output).Encode(verdict{Warnings: warnings, LacksSchema: schemas.lacksOne})
}
