package daemonset

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/minikcm/minikcm/controllers/internal/revision"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// fleet is a DaemonSet with its nodes, pods and revisions, at one moment.
type fleet struct {
	*appsv1.DaemonSet
	*survey
	history *revision.History
	now     time.Time

	on map[string][]*pod.Pod // by node, oldest first
	// others are the nodes that have pods without being wanted, sorted.
	others []string
	// inUse holds the hashes on the pods. Those in equal stand for the present template, and those in different for another.
	inUse, equal, different sets.Set[string]
}

func newFleet(ds *appsv1.DaemonSet, s *survey, pods []*pod.Pod, history *revision.History, now time.Time) *fleet {
	f := &fleet{DaemonSet: ds, survey: s, history: history, now: now, on: make(map[string][]*pod.Pod, len(pods))}
	f.inUse, f.equal = sets.New[string](), hashesOf(history.Equal)
	f.different = hashesOf(history.All).Difference(f.equal).Difference(hashesOf(history.Broken))
	for _, p := range pods {
		if node := nodeOf(p); node != "" && (!p.Finished() || !p.Terminating()) { // a pod that is both holds nothing on its node
			f.on[node] = append(f.on[node], p)
			f.inUse.Insert(p.Labels[hashLabel])
		}
	}
	for node, pods := range f.on {
		slices.SortFunc(pods, func(a, b *pod.Pod) int {
			// A pod that is bound comes before one that is not.
			return cmp.Or(cmp.Compare(b.NodeName, a.NodeName), a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name))
		})
		if f.fits[node] != wanted {
			f.others = append(f.others, node)
		}
	}
	slices.Sort(f.others)
	return f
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

// updated trusts a pod's template generation even if its revision differs, as it does once the API server defaults a new field.
// But a pod that is older than its DaemonSet has the count of an earlier one, so there a revision that differs decides.
func (f *fleet) updated(p *pod.Pod) bool {
	hash, generation := p.Labels[hashLabel], p.Labels[generationLabel]
	switch {
	case f.equal.Has(hash):
		return true
	case f.different.Has(hash) && p.Created.Before(f.CreationTimestamp.Time):
		return false
	default:
		return generation != "" && generation == f.Annotations[appsv1.DeprecatedTemplateGeneration]
	}
}

func (f *fleet) available(p *pod.Pod) bool {
	available, _ := p.Available(f.Spec.MinReadySeconds, f.now)
	return available
}

func (f *fleet) uses(r *revision.Revision) bool { return f.inUse.Has(hashOf(r)) }

// status judges each node by its oldest pod, so one that is surging counts as updated only when the old pod has gone.
func (f *fleet) status() appsv1.DaemonSetStatus {
	status := appsv1.DaemonSetStatus{ObservedGeneration: f.Generation, CollisionCount: f.history.Collisions, Conditions: f.Status.Conditions}
	for _, node := range f.wanted {
		status.DesiredNumberScheduled++
		if len(f.on[node]) == 0 {
			continue
		}
		oldest := f.on[node][0]
		status.CurrentNumberScheduled++
		if oldest.Ready() {
			status.NumberReady++
		}
		if f.available(oldest) {
			status.NumberAvailable++
		}
		if f.updated(oldest) {
			status.UpdatedNumberScheduled++
		}
	}
	for _, node := range f.others {
		if f.fits[node] != absent {
			status.NumberMisscheduled++
		}
	}
	status.NumberUnavailable = status.DesiredNumberScheduled - status.NumberAvailable
	return status
}
