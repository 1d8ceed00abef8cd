// Package whatif finds out what a deletion would bring about, without sending a write.
//
// It lists the cluster (read.go), and copies the objects that the deletion can touch (related.go, copy.go) into an API server in memory.
// There it deletes the object, and runs the real loops and the simulated kubelets until they settle. The outcome is the difference (outcome.go).
package whatif

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/minikcm/minikcm/controllers/tokensecret"
	"github.com/minikcm/minikcm/internal/base/version"
	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/memserver"
	"github.com/minikcm/minikcm/internal/runtime/host"
	"github.com/minikcm/minikcm/internal/runtime/record"
	"github.com/minikcm/minikcm/internal/simulation/kubelet"
	"github.com/minikcm/minikcm/internal/simulation/provider"
	"github.com/minikcm/minikcm/internal/simulation/scheduler"
	"github.com/minikcm/minikcm/internal/simulation/timeline"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/meta"
)

// horizon is how much time passes after each change. It outlasts pod GC's wait for a missing node, and the wait before a forced detach.
const horizon = 10 * time.Minute

// Reacting names the loops that react to a deletion. The others act on the time or on what is not copied, such as
// metrics and heartbeats, and what they did in the copy would be no consequence.
var Reacting = []string{
	"garbage-collector-controller", "namespace-controller", "pod-garbage-collector-controller",
	"deployment-controller", "replicaset-controller", "replicationcontroller-controller", "statefulset-controller",
	"daemonset-controller", "job-controller", "ttl-after-finished-controller",
	"endpoints-controller", "endpointslice-controller", "endpointslice-mirroring-controller",
	"persistentvolume-binder-controller", "persistentvolume-attach-detach-controller", "ephemeral-volume-controller",
	"persistentvolume-protection-controller", "persistentvolumeclaim-protection-controller", "resourceclaim-controller",
	"serviceaccount-controller", "root-ca-certificate-publisher-controller",
}

// A Question is a deletion, and the cluster in which it is imagined.
type Question struct {
	Reader *kube.Client
	Offers []meta.Offer
	// Unavailable holds the aggregated APIs that do not answer.
	Unavailable []schema.GroupVersion
	Clock       loop.Clock
	// Loops are the manager's. Those that are not among [Reacting] are left out.
	Loops   []loop.Spec
	Target  meta.Ref
	Cascade metav1.DeletionPropagation
}

// Ask answers a question. What could not be read is named in the outcome.
func Ask(ctx context.Context, q Question) (*Outcome, error) {
	s, err := read(ctx, q.Reader, q.Offers, q.Target.Namespace)
	if err != nil {
		return nil, err
	}
	target, err := s.find(q.Target)
	if err != nil {
		return nil, err
	}
	w := &world{snapshot: s, clock: timeline.NewClock(q.Clock, 0)}
	w.server = memserver.New(version.NewestTested, slices.Collect(maps.Values(s.types))...)
	for _, api := range q.Unavailable {
		w.server.SetAvailable(api, false)
	}
	if err := s.copyTo(w.server, s.related(target)); err != nil {
		return nil, err
	}
	stop, err := w.start(ctx, q.Loops)
	if err != nil {
		return nil, err
	}
	defer stop()
	outcome, err := w.play(ctx, target, q.Cascade)
	if err != nil {
		return nil, fmt.Errorf("playing the deletion through: %w", err)
	}
	outcome.Unreadable = s.unreadable
	return outcome, nil
}

func (s *snapshot) find(ref meta.Ref) (original, error) {
	resource := ref.API.GroupResource()
	target, exists := s.byPlace[placeOf(ref.API, ref.Namespace, ref.Name)]
	switch _, stored := s.types[resource]; {
	case exists:
		return target, nil
	case s.unreadable[resource] != nil:
		return target, fmt.Errorf("cannot list %s: %w", resource, s.unreadable[resource])
	case !stored || resource == kube.Events.GroupResource():
		return target, fmt.Errorf("no loop follows the deletion of %s", resource)
	default:
		return target, fmt.Errorf("the %s %s is gone already", ref.API.Kind, ref.Name)
	}
}

// A world is the copy, with its loops.
type world struct {
	*snapshot
	server *memserver.Server
	clock  *timeline.Clock
	loops  host.Manager

	mu      sync.Mutex
	entries []record.Entry
}

func (w *world) start(ctx context.Context, all []loop.Spec) (stop func(), err error) {
	specs := slices.DeleteFunc(slices.Clone(all), func(spec loop.Spec) bool { return !slices.Contains(Reacting, spec.Name) })
	// The manager's own token loop would run only if the command were given the key.
	tokens := tokensecret.Config{RootCA: func() ([]byte, error) { return nil, nil }}
	specs = append(specs,
		loop.Spec{Name: "tokens", Setup: tokens.Setup},
		loop.Spec{Name: "kubelet", Setup: kubelet.SetupWithoutConfiguration},
		loop.Spec{Name: "scheduler", Setup: scheduler.Config{}.Setup},
		loop.Spec{Name: "storage", Setup: provider.Storage{EveryDriver: true}.Setup},
		loop.Spec{Name: "api-server", Setup: setupAPIServer},
	)
	config := &rest.Config{Host: "http://memory", Transport: w.server, ContentConfig: rest.ContentConfig{ContentType: kube.JSON}}
	cluster, err := kube.Connect(config, kube.Options{Metrics: prometheus.NewRegistry()})
	if err != nil {
		return nil, err
	}
	w.loops, err = loop.NewManager(ctx, specs, host.Config{Cluster: cluster, Clock: w.clock, Metrics: prometheus.NewRegistry(), Witness: w.witness})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var leading sync.WaitGroup
	leading.Go(func() { w.loops.Lead(ctx, time.Time{}, "") })
	return func() {
		cancel()
		cluster.Close()
		leading.Wait()
		_ = w.loops.Close() // It could only tell of a restore.
	}, nil
}

func (w *world) witness(e record.Entry) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.entries = append(w.entries, e)
}

// takeEntries returns what has been recorded since the last call.
func (w *world) takeEntries() []record.Entry {
	w.mu.Lock()
	defer w.mu.Unlock()
	taken := w.entries
	w.entries = nil
	return taken
}

// play first lets the loops do what they would do at once anyway, so that it is not put down to the deletion.
func (w *world) play(ctx context.Context, target original, cascade metav1.DeletionPropagation) (*Outcome, error) {
	if err := w.loops.AwaitLoops(ctx); err != nil {
		return nil, err
	}
	before, err := w.settle(ctx, 0)
	if err != nil {
		return nil, err
	}
	w.takeEntries()
	if _, stays := before[target.GetUID()]; !stays {
		return nil, fmt.Errorf("the loops delete the %s anyway, as plan without --delete shows", target.kind.Kind)
	}
	options, err := json.Marshal(metav1.DeleteOptions{PropagationPolicy: &cascade})
	if err != nil {
		return nil, err
	}
	request := memserver.Request{Verb: "delete", Resource: target.kind.GroupResource(), Version: target.kind.Version, Key: meta.KeyOf(target), Body: options}
	if _, err := w.server.Do(request); err != nil {
		return nil, err
	}
	after, err := w.settle(ctx, horizon)
	if err != nil {
		return nil, err
	}

	// Most finalizers are removed within seconds, and most nodes come back. What they have held back is then lost all the same.
	finally := after
	for err == nil && w.endWaits(before, finally) {
		finally, err = w.settle(ctx, horizon)
	}
	if err != nil {
		return nil, err
	}
	isReal := func(uid types.UID) bool {
		_, read := w.byUID[uid]
		return read
	}
	return course{target.GetUID(), before, after, finally, w.takeEntries(), isReal}.outcome(), nil
}

// settle lets time pass, and returns the objects as they then are.
func (w *world) settle(ctx context.Context, d time.Duration) (state, error) {
	if err := w.clock.Skip(ctx, w.loops, d); err != nil {
		return nil, err
	}
	objects := state{}
	for resource, kind := range w.types {
		if resource == kube.Events.GroupResource() {
			continue
		}
		for _, o := range w.server.Objects(resource) {
			objects[o.GetUID()] = copied{o, kind}
		}
	}
	return objects, nil
}

// endWaits plays the programs whose finalizers the deletion waits for, and brings back the nodes that do not answer.
// It reports whether that has changed anything.
func (w *world) endWaits(before, now state) (changed bool) {
	for uid, o := range now {
		_, existed := before[uid]
		isHeld := existed && loop.Terminating(o) && slices.ContainsFunc(o.GetFinalizers(), isOthers)
		annotations := o.GetAnnotations()
		if !isHeld && annotations[notReadyRule] == "" {
			continue
		}
		released := o.DeepCopy()
		if isHeld {
			released.SetFinalizers(slices.DeleteFunc(released.GetFinalizers(), isOthers))
		}
		delete(annotations, notReadyRule)
		released.SetAnnotations(annotations)
		w.server.Load(o.kind, released)
		changed = true
	}
	return changed
}

// isOthers reports whether a finalizer is one that no loop of the copy removes.
func isOthers(finalizer string) bool {
	own := []string{metav1.FinalizerDeleteDependents, metav1.FinalizerOrphanDependents, cleanUpFinalizer, "batch.kubernetes.io/job-tracking"}
	return !slices.Contains(own, finalizer) && !strings.HasPrefix(finalizer, "kubernetes.io/pv")
}
