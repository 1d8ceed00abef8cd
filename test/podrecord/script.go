// Package podrecord runs one set of pods on any cluster, and records the statuses and warnings that each pod gets.
// make kubeadm takes the record of a real kubelet with it, and the suite simulation holds the simulation to that record.
package podrecord

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

//go:embed pods.yaml
var manifests string

const (
	scriptAnnotation  = "test.minikcm.io/script"
	endlessAnnotation = "test.minikcm.io/endless"
)

// A Script is a pod, and the steps that are taken once it exists.
type Script struct {
	Pod   *corev1.Pod
	Steps []Step
	// Endless marks a pod whose status never settles, as in a crash loop. Its record ends at the last status that a step awaits.
	Endless bool
}

// A Step has exactly one field set.
type Step struct {
	// Await waits for a status whose text holds each of these phrases.
	Await []string `json:"await"`
	// Warning waits for a warning Event whose reason or message holds this phrase.
	Warning string `json:"warning"`
	// Patch and PatchStatus are strategic merge patches of the pod.
	Patch       json.RawMessage `json:"patch"`
	PatchStatus json.RawMessage `json:"patchStatus"`
	// CreateSecret and CreateConfigMap make an empty object of this name.
	CreateSecret    string `json:"createSecret"`
	CreateConfigMap string `json:"createConfigMap"`
	// Delete deletes the pod with its own grace period.
	Delete bool `json:"delete"`
}

// Scripts returns the pods of pods.yaml, in order.
func Scripts() ([]Script, error) {
	var scripts []Script
	for i, document := range strings.Split(manifests, "\n---\n") {
		var script Script
		if err := yaml.UnmarshalStrict([]byte(document), &script.Pod); err != nil {
			return nil, fmt.Errorf("reading document %d of pods.yaml: %w", i+1, err)
		}
		if err := yaml.UnmarshalStrict([]byte(script.Pod.Annotations[scriptAnnotation]), &script.Steps); err != nil {
			return nil, fmt.Errorf("reading the script of the pod %s: %w", script.Pod.Name, err)
		}
		script.Endless = script.Pod.Annotations[endlessAnnotation] == "true"
		scripts = append(scripts, script)
	}
	return scripts, nil
}
