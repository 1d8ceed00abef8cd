package balancer

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/cloud/internal/fakecloud"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop/looptest"
)

// Whatever users, the cloud and the leaders do, the cloud ends with a balancer for each Service that wants one, and no other.
func TestTheCloudEndsAsTheServicesAsk(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			looptest.Test(t, func(w *world) {
				random := rand.New(rand.NewPCG(seed, 0))
				fake := fakecloud.New()
				methods := []string{"Ensure", "Update", "Delete"}
				for _, method := range methods {
					fake.Inject(method, unreliable(seed))
				}
				w.Start(fake.Spec(setup))
				for range 60 {
					disturb(w, random)
					w.Advance(time.Duration(random.IntN(3000)) * time.Millisecond)
				}
				for _, method := range methods {
					fake.Inject(method, nil)
				}
				w.Advance(6 * time.Minute)

				want := map[string][]string{}
				for _, service := range looptest.Objects[corev1.Service](w, "service/*") {
					if service.DeletionTimestamp != nil {
						t.Errorf("%s is still being deleted", service.Name)
					}
					if service.Spec.Type == corev1.ServiceTypeLoadBalancer {
						want[string(service.UID)] = append([]string{}, w.Names("node/*")...)
					}
				}
				fake.With(func(s *fakecloud.State) {
					if !maps.EqualFunc(s.Balancers, want, slices.Equal) {
						t.Errorf("the cloud has %v, want %v", s.Balancers, want)
					}
				})
			})
		})
	}
}

// unreliable is the fault of calls that take up to four seconds, and of which a third fail.
func unreliable(seed uint64) fakecloud.Fault {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 1))
	return func(ctx context.Context) error {
		mu.Lock()
		delay, fails := time.Duration(random.IntN(4000))*time.Millisecond, random.IntN(3) == 0
		mu.Unlock()
		if !timing.Sleep(ctx, delay) || fails {
			return errCloud
		}
		return nil
	}
}

func disturb(w *world, random *rand.Rand) {
	service, node := fmt.Sprint("s", random.IntN(3)), fmt.Sprint("n", random.IntN(3))
	switch action := random.IntN(8); {
	case action == 0:
		w.Restart()
	case action < 3 && len(w.Names("node/"+node)) == 0:
		w.Add(`{kind: Node, metadata: {name: ` + node + `}}`)
	case action < 3:
		w.Delete("node/" + node)
	case len(w.Names("service/"+service)) == 0:
		w.Add(looptest.With(web, `{metadata: {name: `+service+`}}`))
	case action < 5:
		w.Delete("service/" + service)
	default:
		w.Edit("service/"+service, `{spec: {type: `+[]string{"ClusterIP", "LoadBalancer"}[random.IntN(2)]+`}}`)
	}
}
