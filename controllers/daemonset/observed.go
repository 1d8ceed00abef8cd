package daemonset

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/controllers/internal/revision"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// observed is a DaemonSet with its nodes, pods and revisions, at one moment.
type observed struct {
	*appsv1.DaemonSet
	*nodeFits
	history *revision.History
	now     time.Time

	on map[string][]*pod.Pod // It holds each node's pods, oldest first.
	// others are the nodes that have pods without being wanted, sorted.
	others []string
	// inUse holds the hashes on the pods. Those in equal stand for the present template, and those in different for another.
	inUse, equal, different sets.Set[string]
	// refused holds the nodes on which an earlier pass could not create or delete a pod. It may be nil.
	refused *family.Refusals[string]
}

func observe(ds *appsv1.DaemonSet, s *nodeFits, pods []*pod.Pod, history *revision.History, now time.Time) *observed {
	o := &observed{DaemonSet: ds, nodeFits: s, history: history, now: now, on: make(map[string][]*pod.Pod, len(pods))}
	o.inUse, o.equal = sets.New[string](), hashesOf(history.Equal)
	o.different = hashesOf(history.All).Difference(o.equal).Difference(hashesOf(history.Broken))
	for _, p := range pods {
		if node := nodeOf(p); node != "" && (!p.Finished() || !p.Terminating()) { // A pod that is both uses nothing on its node.
			o.on[node] = append(o.on[node], p)
		}
		o.inUse.Insert(p.Labels[hashLabel])
	}
	for node, pods := range o.on {
		slices.SortFunc(pods, func(a, b *pod.Pod) int {
			// A pod that is bound comes before one that is not.
			return cmp.Or(cmp.Compare(b.NodeName, a.NodeName), a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name))
		})
		if o.fits[node] != wanted {
			o.others = append(o.others, node)
		}
	}
	slices.Sort(o.others)
	return o
}

func nodeOf(p *pod.Pod) string { return cmp.Or(p.NodeName, p.TargetNode) }

func hashOf(r *revision.Revision) string { return cmp.Or(r.Labels[hashLabel], r.Name) }

func hashesOf(revisions []*revision.Revision) sets.Set[string] {
	hashes := sets.New[string]()
	for _, r := range revisions {
		hashes.Insert(hashOf(r))
	}
	return hashes
}

func presentOf(ds *appsv1.DaemonSet, pods []*pod.Pod) revision.Present {
	return revision.Present{
		Template: &ds.Spec.Template, Collisions: ds.Status.CollisionCount,
		Observed: ds.Status.ObservedGeneration == ds.Generation, Pods: podsByHash(pods),
	}
}

// podsByHash counts the active pods that have a node by the hash of their revision.
func podsByHash(pods []*pod.Pod) map[string]int {
	counts := map[string]int{}
	for _, p := range pods {
		if hash := p.Labels[hashLabel]; hash != "" && p.Active() && nodeOf(p) != "" {
			counts[hash]++
		}
	}
	return counts
}

// updated reports whether a pod has the present template. A matching template generation is enough even if the revision differs,
// as it does once the API server defaults a new field. The exception is a pod that is older than its DaemonSet,
// because its generation was counted by an earlier DaemonSet of that name.
func (o *observed) updated(p *pod.Pod) bool {
	hash, generation := p.Labels[hashLabel], p.Labels[generationLabel]
	switch {
	case o.equal.Has(hash):
		return true
	case o.different.Has(hash) && p.Created.Before(o.CreationTimestamp.Time):
		return false
	default:
		return generation != "" && generation == o.Annotations[appsv1.DeprecatedTemplateGeneration]
	}
}

func (o *observed) available(p *pod.Pod) bool {
	available, _ := p.Available(o.Spec.MinReadySeconds, o.now)
	return available
}

// placeOn names the present template on a node, for the back-off.
func (o *observed) placeOn(node string) string { return node + "/" + hashOf(o.history.Latest) }

func (o *observed) uses(r *revision.Revision) bool { return o.inUse.Has(hashOf(r)) }

// status judges each node by its oldest pod, so one that is surging counts as updated only when the old pod has gone.
func (o *observed) status() appsv1.DaemonSetStatus {
	status := appsv1.DaemonSetStatus{ObservedGeneration: o.Generation, CollisionCount: o.history.Collisions, Conditions: o.Status.Conditions}
	for _, node := range o.wanted {
		status.DesiredNumberScheduled++
		if len(o.on[node]) == 0 {
			continue
		}
		oldest := o.on[node][0]
		status.CurrentNumberScheduled++
		if oldest.Ready() {
			status.NumberReady++
		}
		if o.available(oldest) {
			status.NumberAvailable++
		}
		if o.updated(oldest) {
			status.UpdatedNumberScheduled++
		}
	}
	for _, node := range o.others {
		if o.fits[node] != absent {
			status.NumberMisscheduled++
		}
	}
	status.NumberUnavailable = status.DesiredNumberScheduled - status.NumberAvailable
	return status
}
