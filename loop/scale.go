package loop

import (
	"net/http"

	autoscalingv1 "k8s.io/api/autoscaling/v1"

	"github.com/minikcm/minikcm/internal/kube"
)

// LiveScale reads the scale subresource of an object of any kind.
func LiveScale(p *Pass, api API, key Key) (*autoscalingv1.Scale, error) {
	return kube.Exchange[autoscalingv1.Scale](p.ctx, p.loop.asLoop, http.MethodGet, scaleOf(api, key), nil)
}

// SetScale changes the replicas of the object whose scale was read, unless it has changed since.
func SetScale(p *Pass, api API, scale *autoscalingv1.Scale, replicas int32) error {
	changed := *scale
	changed.Spec.Replicas = replicas
	if p.Rehearsal() {
		p.pretend(http.MethodPut, scaleOf(api, KeyOf(scale)), scale, &changed)
		return nil
	}
	if err := p.loop.cutOff(); err != nil {
		return err
	}
	target := scaleOf(api, KeyOf(scale))
	return p.attempt(write{id: func() string { return writeID(http.MethodPut, target, scale.UID) }}, func() error {
		_, err := kube.Exchange(p.ctx, p.loop.asLoop, http.MethodPut, target, &changed)
		return err
	})
}

func scaleOf(api API, key Key) kube.Target {
	return kube.Target{API: api, Namespace: key.Namespace, Name: key.Name, Subresource: "scale"}
}
