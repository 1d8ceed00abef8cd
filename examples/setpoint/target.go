package main

import (
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/minikcm/minikcm/loop"
)

const limitKey = "limit"

// A knob is a target as it was read. Set fails if that has changed since.
type knob struct {
	output int32
	set    func(int32) error
}

func (c *controller) knob(p *loop.Pass, pol *policy) (knob, error) {
	if pol.Spec.Target.Limit != "" {
		return c.limit(p, pol)
	}
	w := pol.Spec.Target.Scale
	offer, found := c.discovery.Catalog().Find(schema.GroupKind{Group: w.Group, Kind: w.Kind})
	if !found || !offer.Scalable || !offer.Namespaced {
		return knob{}, fmt.Errorf("the group %q has no kind %q that can be scaled", w.Group, w.Kind)
	}
	scale, err := loop.LiveScale(p, offer.API, loop.Key{Namespace: pol.Namespace, Name: w.Name})
	if err != nil {
		return knob{}, err
	}
	return knob{scale.Spec.Replicas, func(n int32) error { return loop.SetScale(p, offer.API, scale, n) }}, nil
}

// limit publishes the lower bound at first, since agents that wait for a limit give no signal.
func (c *controller) limit(p *loop.Pass, pol *policy) (knob, error) {
	name := pol.Spec.Target.Limit
	data := func(n int32) map[string]string { return map[string]string{limitKey: strconv.Itoa(int(n))} }
	m, found, err := c.configMaps.Live(p, loop.Key{Namespace: pol.Namespace, Name: name})
	if err == nil && !found {
		owner := metav1.OwnerReference{APIVersion: policyAPI.GroupVersion().String(), Kind: policyAPI.Kind, Name: pol.Name, UID: pol.UID, Controller: new(true)}
		m, err = c.configMaps.Create(p, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: pol.Namespace, Name: name, OwnerReferences: []metav1.OwnerReference{owner}},
			Data:       data(pol.Spec.Min),
		})
	}
	if err != nil {
		return knob{}, err
	}
	if !metav1.IsControlledBy(m, pol) {
		return knob{}, fmt.Errorf("the ConfigMap %s belongs to someone else", name)
	}
	limit, err := strconv.ParseInt(m.Data[limitKey], 10, 32)
	if err != nil {
		return knob{}, fmt.Errorf("the ConfigMap %s holds no limit; delete it to start afresh: %w", name, err)
	}
	return knob{int32(limit), func(n int32) error {
		_, err := c.configMaps.Update(p, m, func(m *corev1.ConfigMap) { m.Data = data(n) })
		return err
	}}, nil
}
