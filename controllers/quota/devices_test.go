package quota

import (
	"fmt"
	"maps"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/minikcm/minikcm/loop/kinds/pod"
)

func TestTheNewestClassHasAnExtendedName(t *testing.T) {
	class := func(name string, year int) *resourcev1.DeviceClass {
		return parse[resourcev1.DeviceClass](t, fmt.Sprintf(
			"metadata: {name: %s, creationTimestamp: %d-01-01T00:00:00Z}, spec: {extendedResourceName: a.example/card}", name, year))
	}
	got := extendedNames([]*resourcev1.DeviceClass{class("a", 2020), class("c", 2021), class("b", 2021), {}})
	if !maps.Equal(got, map[string]string{"b": "a.example/card"}) {
		t.Errorf("got %v", got)
	}
}

func TestDevicesAreChargedOnceAsExtendedResources(t *testing.T) {
	const scheduled = `annotations: {resource.kubernetes.io/extended-resource-claim: "true"},
		ownerReferences: [{name: p, uid: p, controller: true}]`
	claim := func(name, metadata string, devices int) *resourcev1.ResourceClaim {
		return parse[resourcev1.ResourceClaim](t, fmt.Sprintf(
			"metadata: {name: %s, %s}, spec: {devices: {requests: [{exactly: {deviceClassName: gpu, count: %d}}]}}",
			name, metadata, devices))
	}
	for name, c := range map[string]struct {
		claims             []*resourcev1.ResourceClaim
		podStatus          string
		extended, implicit int
	}{
		"a claim of its own":           {[]*resourcev1.ResourceClaim{claim("a", "", 2)}, "", 2, 2},
		"the pod's claim":              {[]*resourcev1.ResourceClaim{claim("a", scheduled, 2)}, "", 0, 2},
		"only the first of two claims": {[]*resourcev1.ResourceClaim{claim("b", scheduled, 3), claim("a", scheduled, 1)}, "", 3, 4},
		"only the claim that it names": {
			[]*resourcev1.ResourceClaim{claim("b", scheduled, 3), claim("a", scheduled, 1)},
			"extendedResourceClaimStatus: {resourceClaimName: b}", 2, 4,
		},
	} {
		t.Run(name, func(t *testing.T) {
			user := pod.Project(parse[corev1.Pod](t,
				"metadata: {name: p, uid: p}, spec: {containers: [{resources: {requests: {a.example/card: 2}}}]}, "+
					"status: {"+c.podStatus+"}"))
			total := deviceTotal(c.claims, map[string]string{"gpu": "a.example/card"}, func(string) *pod.Pod { return user }, time.Now())
			expect(t, total, fmt.Sprint("requests.a.example/card=", c.extended))
			expect(t, total, fmt.Sprint("requests.deviceclass.resource.kubernetes.io/gpu=", c.implicit))
		})
	}
}
