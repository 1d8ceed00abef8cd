// Reloader rolls a Deployment's pods when the ConfigMap that it follows changes.
package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/cmd/app"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

const (
	followsKey = "reloader.example.com/configmap" // on a Deployment: the name of a ConfigMap beside it
	digestKey  = "reloader.example.com/digest"    // on its pod template: what that ConfigMap holds
)

func main() { app.Main(loop.Spec{Name: "reloader", Setup: setup}) }

func setup(l *loop.Loop) {
	configMaps := loop.Watch(l, kinds.ConfigMaps)
	deployments := loop.Watch(l, kinds.Deployments)
	followers := loop.NewIndex(deployments, "reloader/follows", follows)

	queue := loop.Reconcile(configMaps, "reloader", func(p *loop.Pass, m *corev1.ConfigMap) error {
		return loop.Parallel(followers.Get(loop.KeyOf(m)), func(d *appsv1.Deployment) error {
			return roll(p, deployments, d, m)
		})
	})
	loop.Wake(deployments, queue, follows)
}

func follows(d *appsv1.Deployment) []loop.Key {
	if name := d.Annotations[followsKey]; name != "" {
		return []loop.Key{{Namespace: d.Namespace, Name: name}}
	}
	return nil
}

// roll changes the pod template, which is what makes a Deployment replace its pods.
func roll(p *loop.Pass, deployments *loop.Kind[*appsv1.Deployment], d *appsv1.Deployment, m *corev1.ConfigMap) error {
	content, err := json.Marshal(corev1.ConfigMap{Data: m.Data, BinaryData: m.BinaryData})
	if err != nil {
		return err
	}
	digest := fmt.Sprintf("%x", sha256.Sum256(content))
	if d.Spec.Template.Annotations[digestKey] == digest {
		return nil
	}
	template := loop.Fields{"metadata": loop.Fields{"annotations": loop.Fields{digestKey: digest}}}
	_, err = deployments.Patch(p, d, loop.Patch{Fields: loop.Fields{"spec": loop.Fields{"template": template}}})
	if err == nil {
		deployments.Event(p, d, "Reloading", "Rolling the pods to match the ConfigMap %s", m.Name)
	}
	return err
}
