package scene

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/minikcm/minikcm/test/lab"
)

// always checks every state that a collection passes through, from now until the test ends.
// It returns a view of how many different objects have been in the collection.
func always[T any, P object[T]](s Scene, what string, start []T, version string, opts metav1.ListOptions,
	open func(context.Context, metav1.ListOptions) (watch.Interface, error), check func([]T) error) (everSeen View) {
	w := lab.OK(watchtools.NewRetryWatcherWithContext(s.T.Context(), version, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			o.LabelSelector = opts.LabelSelector
			return open(ctx, o)
		},
	}))(s.T)
	var mu sync.Mutex
	now, seen := map[types.UID]T{}, map[types.UID]bool{}
	for _, v := range start {
		now[P(&v).GetUID()], seen[P(&v).GetUID()] = v, true
	}
	var done sync.WaitGroup
	s.T.Cleanup(done.Wait)
	done.Go(func() {
		broken := false
		for e := range w.ResultChan() {
			v, ok := e.Object.(P)
			if !ok {
				s.T.Errorf("the watch broke: %v", e.Object)
				return
			}
			mu.Lock()
			now[v.GetUID()], seen[v.GetUID()] = *v, true
			mu.Unlock()
			if e.Type == watch.Deleted {
				delete(now, v.GetUID())
			}
			if err := check(slices.Collect(maps.Values(now))); err != nil && !broken {
				broken = true
				s.T.Errorf("at one moment it was not true that %s: %v", what, err)
			}
		}
	})
	return func() any {
		mu.Lock()
		defer mu.Unlock()
		return len(seen)
	}
}

// AlwaysPods checks every state that an app's pods pass through, until the scenario ends.
func (s Scene) AlwaysPods(app, what string, check func([]corev1.Pod) error) (everSeen View) {
	api := s.Client.CoreV1().Pods(s.NS)
	list := lab.OK(api.List(s.T.Context(), byApp(app)))(s.T)
	return always(s, what, list.Items, list.ResourceVersion, byApp(app), api.Watch, check)
}

// AlwaysReplicaSets checks every state that an app's ReplicaSets pass through, until the scenario ends.
func (s Scene) AlwaysReplicaSets(app, what string, check func([]appsv1.ReplicaSet) error) (everSeen View) {
	api := s.Client.AppsV1().ReplicaSets(s.NS)
	list := lab.OK(api.List(s.T.Context(), byApp(app)))(s.T)
	return always(s, what, list.Items, list.ResourceVersion, byApp(app), api.Watch, check)
}

// PodsEverSeen counts the pods that an app has had from now on.
func (s Scene) PodsEverSeen(app string) View {
	return s.AlwaysPods(app, "", func([]corev1.Pod) error { return nil })
}

// AlwaysServing requires some number of an app's pods to be ready at every moment.
func (s Scene) AlwaysServing(app string, least int) (everSeen View) {
	return s.AlwaysPods(app, fmt.Sprintf("at least %d pods of %s are ready", least, app), func(pods []corev1.Pod) error {
		n := len(Where(pods, IsServing))
		return lab.Want(n >= least, "%d", n)
	})
}

// NeverMoreActive limits the number of an app's active pods at every moment.
func (s Scene) NeverMoreActive(app string, most int) (everSeen View) {
	return s.AlwaysPods(app, fmt.Sprintf("at most %d pods of %s are active", most, app), func(pods []corev1.Pod) error {
		n := len(Where(pods, IsActive))
		return lab.Want(n <= most, "%d", n)
	})
}

// NeverMoreReplicas limits the sum of the replicas of an app's ReplicaSets at every moment.
func (s Scene) NeverMoreReplicas(app string, most int32) (everSeen View) {
	return s.AlwaysReplicaSets(app, fmt.Sprintf("the ReplicaSets of %s ask for at most %d pods", app, most),
		func(all []appsv1.ReplicaSet) error {
			var n int32
			for _, rs := range all {
				n += *rs.Spec.Replicas
			}
			return lab.Want(n <= most, "%d", n)
		})
}
