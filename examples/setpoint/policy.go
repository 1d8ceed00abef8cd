package main

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// policy's fields are described in the README. The CRD gives their defaults and checks their ranges.
type policy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              spec   `json:"spec"`
	Status            status `json:"status,omitzero"`
}

type spec struct {
	Query     string          `json:"query"`
	SampledAt string          `json:"sampledAt,omitempty"`
	SetPoint  float64         `json:"setPoint"`
	Tolerance float64         `json:"tolerance"`
	Min       int32           `json:"min"`
	Max       int32           `json:"max"`
	Interval  metav1.Duration `json:"interval"`
	Settle    metav1.Duration `json:"settle"`
	MaxAge    metav1.Duration `json:"maxAge"`
	Target    target          `json:"target"`
}

type target struct {
	Scale workload `json:"scale,omitzero"`
	Limit string   `json:"limit,omitempty"` // a ConfigMap's name
}

type workload struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
	Name  string `json:"name"`
}

type action string

const (
	raise action = "Raise"
	lower action = "Lower"
	hold  action = "Hold"
)

type status struct {
	ObservedGeneration int64            `json:"observedGeneration"`
	Signal             *float64         `json:"signal,omitempty"`
	Error              *float64         `json:"error,omitempty"`
	Output             int32            `json:"output"`
	Action             action           `json:"action"`
	Reason             string           `json:"reason"`
	Message            string           `json:"message,omitempty"`
	LastChange         metav1.MicroTime `json:"lastChange,omitzero"`
}

func (p *policy) DeepCopyObject() runtime.Object {
	c := &policy{p.TypeMeta, *p.DeepCopy(), p.Spec, p.Status}
	for _, number := range []**float64{&c.Status.Signal, &c.Status.Error} {
		if *number != nil {
			*number = new(**number)
		}
	}
	return c
}
