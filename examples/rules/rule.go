package main

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

type rule struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              spec   `json:"spec"`
	Status            status `json:"status,omitzero"`
}

type spec struct {
	Destination string    `json:"destination"` // a Service in the rule's namespace
	Priority    int32     `json:"priority"`    // the highest is tried first
	Matches     []match   `json:"matches,omitempty"`
	Backends    []backend `json:"backends,omitempty"`
	Faults      []fault   `json:"faults,omitempty"`
}

type match struct {
	Header string `json:"header"`
	Exact  string `json:"exact,omitempty"`
	Prefix string `json:"prefix,omitempty"`
	Regex  string `json:"regex,omitempty"`
}

type backend struct {
	Version string `json:"version"` // of the destination's pods, by label
	Weight  int32  `json:"weight"`
}

type fault struct {
	Percent int32  `json:"percent"`
	Delay   string `json:"delay,omitempty"`
	Abort   int32  `json:"abort,omitempty"` // an HTTP status
}

type verdict string

const (
	valid    verdict = "Valid"
	invalid  verdict = "Invalid"
	conflict verdict = "Conflict"
)

type status struct {
	ObservedGeneration int64    `json:"observedGeneration"`
	Verdict            verdict  `json:"verdict"`
	Problems           []string `json:"problems,omitempty"`
}

func (r *rule) DeepCopyObject() runtime.Object {
	c := &rule{r.TypeMeta, *r.DeepCopy(), r.Spec, r.Status}
	c.Spec.Matches, c.Spec.Backends, c.Spec.Faults = slices.Clone(r.Spec.Matches), slices.Clone(r.Spec.Backends), slices.Clone(r.Spec.Faults)
	c.Status.Problems = slices.Clone(r.Status.Problems)
	return c
}
