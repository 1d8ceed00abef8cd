package loop

import (
	"encoding/json"
	"fmt"
	"net/http"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/loop/meta"
)

// wireScale is a Scale in any of its forms. In those of apps/v1beta1, apps/v1beta2 and extensions/v1beta1, which
// aggregated APIs may serve, the selector is a map of labels, and its full text is in targetSelector.
type wireScale struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              autoscalingv1.ScaleSpec `json:"spec"`
	Status            struct {
		Replicas       int32           `json:"replicas"`
		Selector       json.RawMessage `json:"selector,omitempty"`
		TargetSelector string          `json:"targetSelector,omitempty"`
	} `json:"status"`
}

func (w *wireScale) selector() (string, error) {
	text := w.Status.TargetSelector
	if text != "" || len(w.Status.Selector) == 0 || json.Unmarshal(w.Status.Selector, &text) == nil {
		return text, nil
	}
	var set labels.Set
	if err := json.Unmarshal(w.Status.Selector, &set); err != nil {
		return "", err
	}
	selector, err := labels.ValidatedSelectorFromSet(set)
	if err != nil {
		return "", err
	}
	return selector.String(), nil
}

// LiveScale reads the scale subresource of an object of any kind.
// A Scale in an older form is converted, but keeps its apiVersion, so that [SetScale] can answer in that form.
func LiveScale(p *Pass, api API, key Key) (*autoscalingv1.Scale, error) {
	read, err := kube.Exchange[wireScale](p.ctx, p.loop.asLoop, http.MethodGet, scaleOf(api, key), nil)
	if err != nil {
		return nil, err
	}
	selector, err := read.selector()
	if err != nil {
		return nil, BadInput(fmt.Errorf("the scale's selector is malformed: %w", err))
	}
	status := autoscalingv1.ScaleStatus{Replicas: read.Status.Replicas, Selector: selector}
	return &autoscalingv1.Scale{TypeMeta: read.TypeMeta, ObjectMeta: read.ObjectMeta, Spec: read.Spec, Status: status}, nil
}

// SetScale changes the replicas of the object whose scale was read, unless it has changed since.
func SetScale(p *Pass, api API, scale *autoscalingv1.Scale, replicas int32) error {
	changed := *scale
	changed.Spec.Replicas = replicas
	target := scaleOf(api, KeyOf(scale))
	var action meta.Action
	if replicas == 0 && scale.Spec.Replicas > 0 {
		action = meta.ScaleToZero
	}
	_, err := p.writer.write(change{
		method: http.MethodPut, target: target, before: scale, after: &changed, harm: p.harmTo(api, scale, action),
		send: func() (Object, error) { return nil, sendScale(p, target, &changed) },
	})
	return err
}

func sendScale(p *Pass, target kube.Target, changed *autoscalingv1.Scale) error {
	if err := p.loop.cutOff(); err != nil {
		return err
	}
	// The selector cannot be changed here, and without it all forms are alike.
	sent := &wireScale{TypeMeta: changed.TypeMeta, ObjectMeta: changed.ObjectMeta, Spec: changed.Spec}
	sent.Status.Replicas = changed.Status.Replicas
	return p.attempt(write{id: func() string { return writeID(http.MethodPut, target, changed.UID) }}, func() error {
		_, err := kube.Exchange(p.ctx, p.loop.asLoop, http.MethodPut, target, sent)
		return err
	})
}

func scaleOf(api API, key Key) kube.Target {
	return kube.Target{API: api, Namespace: key.Namespace, Name: key.Name, Subresource: "scale"}
}
