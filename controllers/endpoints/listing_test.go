package endpoints

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// spelt gives each port and address of some subsets a subset of its own.
func spelt(subsets []subset) (single []subset) {
	for _, s := range subsets {
		for _, at := range s.Ports {
			for _, a := range s.Addresses {
				single = append(single, subset{Ports: []corev1.EndpointPort{at}, Addresses: []corev1.EndpointAddress{a}})
			}
			for _, a := range s.NotReadyAddresses {
				single = append(single, subset{Ports: []corev1.EndpointPort{at}, NotReadyAddresses: []corev1.EndpointAddress{a}})
			}
		}
	}
	return single
}

func podAt(i int, ports ...corev1.ContainerPort) *pod.Pod {
	return pod.Project(&corev1.Pod{
		Spec:   corev1.PodSpec{Containers: []corev1.Container{{Ports: ports}}},
		Status: corev1.PodStatus{PodIP: fmt.Sprintf("10.0.%d.%d", i/250, i%250)},
	})
}

func TestSubsetsListEachPodOnTheNumbersThatItHas(t *testing.T) {
	service := &corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{
		{Name: "fixed", Port: 9}, {Name: "http", TargetPort: intstr.FromString("web")}, {Name: "also", TargetPort: intstr.FromString("web")},
	}}}
	for seed := range uint64(100) {
		random, pods, want := rand.New(rand.NewPCG(seed, 0)), []*pod.Pod(nil), []string(nil)
		for i := range 1 + random.IntN(12) {
			offered := corev1.ContainerPort{Name: []string{"web", "other"}[random.IntN(2)], ContainerPort: 80 + random.Int32N(2)}
			pods = append(pods, podAt(i, offered))
			want = append(want, fmt.Sprint("fixed 9 10.0.0.", i))
			if offered.Name == "web" {
				want = append(want, fmt.Sprintf("http %d 10.0.0.%d", offered.ContainerPort, i), fmt.Sprintf("also %d 10.0.0.%d", offered.ContainerPort, i))
			}
		}
		subsets := listingFor(service, pods).subsets()
		single, got := spelt(subsets), []string(nil)
		for _, s := range single {
			got = append(got, fmt.Sprintf("%s %d %s", s.Ports[0].Name, s.Ports[0].Port, s.NotReadyAddresses[0].IP))
		}
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Fatalf("seed %d: %q, not %q", seed, got, want)
		}
		random.Shuffle(len(single), func(i, j int) { single[i], single[j] = single[j], single[i] })
		if digestOf(single) != digestOf(subsets) || digestOf(single[1:]) == digestOf(subsets) {
			t.Fatalf("seed %d: the digest does not follow the meaning of %v", seed, subsets)
		}
	}
}

func TestManyPortsShareTheirBackends(t *testing.T) {
	service, pods := &corev1.Service{}, []*pod.Pod(nil)
	for i := range 1000 {
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{Name: fmt.Sprint("p", i), Port: int32(i + 1)})
		pods = append(pods, podAt(i))
	}
	pools := map[*pool]bool{}
	for _, shared := range listingFor(service, pods) {
		pools[shared] = true
	}
	if len(pools) != 1 {
		t.Errorf("the pods are held %d times", len(pools))
	}
}

func TestTruncationFillsTheCapacityWithReadyAddressesFirst(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		subsets := make([]subset, 1+random.IntN(4))
		for i := range subsets {
			subsets[i].Addresses = make([]corev1.EndpointAddress, random.IntN(700))
			subsets[i].NotReadyAddresses = make([]corev1.EndpointAddress, random.IntN(300))
		}
		count := func() (ready, all int) {
			for _, s := range subsets {
				ready, all = ready+len(s.Addresses), all+len(s.Addresses)+len(s.NotReadyAddresses)
			}
			return ready, all
		}
		readyBefore, allBefore := count()
		var truncated bool
		subsets, truncated = truncate(subsets)
		if ready, all := count(); ready != min(readyBefore, capacity) || all != min(allBefore, capacity) || truncated != (allBefore > capacity) {
			t.Fatalf("seed %d: %d ready of %d became %d of %d, truncated %v", seed, readyBefore, allBefore, ready, all, truncated)
		}
	}
}
