package statefulset

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/gates"
	"github.com/minikcm/minikcm/controllers/internal/revision"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// observed is a StatefulSet with its pods and revisions, at one moment.
type observed struct {
	*appsv1.StatefulSet
	gates   gates.Settings
	history *revision.History
	// current is the revision that the last finished rollout left, which pods below the partition keep.
	current *revision.Revision
	now     time.Time

	first, end int        // The set wants the ordinals from first up to, but not including, end.
	pods       []*pod.Pod // They are sorted by ordinal.
	at         map[int]*pod.Pod
	// latest names the revisions that hold the present template, and inUse those that the pods were made from.
	latest, inUse sets.Set[string]
	// highestOutdated is the highest ordinal whose pod has another template and is to be kept, or 0.
	highestOutdated int
}

func (cfg Config) observe(set *appsv1.StatefulSet, pods []*pod.Pod, history *revision.History, now time.Time) *observed {
	o := &observed{StatefulSet: set, gates: cfg.Gates, history: history, now: now, pods: pods, at: make(map[int]*pod.Pod, len(pods))}
	o.current = cmp.Or(history.Named(set.Status.CurrentRevision), history.Latest)
	if set.Spec.Ordinals != nil {
		o.first = int(set.Spec.Ordinals.Start)
	}
	o.end = o.first + int(ptr.Deref(set.Spec.Replicas, 1))
	// Of db-01 and db-1, the second comes last, and so has the ordinal.
	slices.SortFunc(pods, func(a, b *pod.Pod) int {
		return cmp.Or(cmp.Compare(ordinalOf(a), ordinalOf(b)), len(b.Name)-len(a.Name))
	})
	o.latest, o.inUse = sets.New[string](), sets.New[string]()
	for _, p := range pods {
		o.at[ordinalOf(p)] = p
		o.inUse.Insert(revisionOf(p))
	}
	for _, equal := range history.Equal {
		o.latest.Insert(equal.Name)
	}
	for _, p := range pods {
		if !o.isLatest(revisionOf(p)) && !o.surplus(p) && !p.Terminating() {
			o.highestOutdated = ordinalOf(p)
		}
	}
	return o
}

// splitName takes "db-2" apart. The parent is empty if the name does not end in an ordinal.
func splitName(name string) (parent string, ordinal int) {
	dash := strings.LastIndexByte(name, '-')
	number, err := strconv.ParseUint(name[dash+1:], 10, strconv.IntSize-1)
	if dash < 0 || err != nil {
		return "", 0
	}
	return name[:dash], int(number)
}

func ordinalOf(p *pod.Pod) int {
	_, ordinal := splitName(p.Name)
	return ordinal
}

func (o *observed) podName(ordinal int) string { return o.Name + "-" + strconv.Itoa(ordinal) }

// surplus reports whether the set has been scaled so as to leave the pod out.
func (o *observed) surplus(p *pod.Pod) bool {
	ordinal := ordinalOf(p)
	return ordinal < o.first || ordinal >= o.end
}

func ready(p *pod.Pod) bool { return p.Phase == corev1.PodRunning && p.Ready() }

func (o *observed) available(p *pod.Pod) bool {
	available, _ := p.Available(o.Spec.MinReadySeconds, o.now)
	return available && ready(p)
}

// healthy reports whether a pod is available and not terminating. A missing pod is nil, and is not healthy.
func (o *observed) healthy(p *pod.Pod) bool { return p != nil && !p.Terminating() && o.available(p) }

func revisionOf(p *pod.Pod) string { return p.Labels[appsv1.StatefulSetRevisionLabel] }

func presentOf(set *appsv1.StatefulSet, pods []*pod.Pod) revision.Present {
	return revision.Present{
		Template: &set.Spec.Template, Collisions: set.Status.CollisionCount,
		Observed: set.Status.ObservedGeneration == set.Generation, Name: set.Status.UpdateRevision, Pods: podsByHash(set, pods),
	}
}

// podsByHash counts the active pods by the hash in the name of their revision.
func podsByHash(set *appsv1.StatefulSet, pods []*pod.Pod) map[string]int {
	counts := map[string]int{}
	for _, p := range pods {
		name := revisionOf(p)
		if hash := name[strings.LastIndexByte(name, '-')+1:]; name == revision.LabelName(set.Name, hash) && p.Active() {
			counts[hash]++
		}
	}
	return counts
}

// isLatest reports whether the revision of that name holds the present template.
func (o *observed) isLatest(name string) bool { return o.latest.Has(name) }

func (o *observed) uses(rev *revision.Revision) bool {
	return rev == o.current || o.inUse.Has(rev.Name)
}

// partition is the lowest ordinal that a rolling update replaces.
func (o *observed) partition() int {
	if rule := o.Spec.UpdateStrategy.RollingUpdate; rule != nil {
		return o.first + int(ptr.Deref(rule.Partition, 0))
	}
	return o.first
}

// revisionFor returns the revision from which an ordinal's pod is to be made.
func (o *observed) revisionFor(ordinal int) *revision.Revision {
	heldBack := o.partition()
	if o.Spec.UpdateStrategy.RollingUpdate == nil { // With no partition, those that the rollout has yet to reach are held back.
		heldBack = o.highestOutdated
	}
	if o.rolls() && ordinal < heldBack && !o.isLatest(o.current.Name) {
		return o.current
	}
	return o.history.Latest
}

func (o *observed) status() appsv1.StatefulSetStatus {
	status := appsv1.StatefulSetStatus{
		ObservedGeneration: o.Generation, CurrentRevision: o.current.Name, UpdateRevision: o.history.Latest.Name,
		CollisionCount: new(ptr.Deref(o.history.Collisions, 0)),
		Conditions:     o.Status.Conditions,
	}
	for _, p := range o.pods {
		status.Replicas++
		if ready(p) {
			status.ReadyReplicas++
		}
		if o.available(p) {
			status.AvailableReplicas++
		}
		if p.Terminating() {
			continue
		}
		updated := o.isLatest(revisionOf(p))
		if updated {
			status.UpdatedReplicas++
		}
		if revisionOf(p) == o.current.Name || updated && o.isLatest(o.current.Name) {
			status.CurrentReplicas++
		}
	}
	status.Conditions = o.withRecreateProgress(&status)
	return status
}

// updateComplete reports whether a status shows that every pod has moved on from the current revision, and is ready.
func (o *observed) updateComplete(status *appsv1.StatefulSetStatus) bool {
	want := ptr.Deref(o.Spec.Replicas, 1)
	return status.CurrentRevision != status.UpdateRevision &&
		status.Replicas == want && status.UpdatedReplicas == want && status.ReadyReplicas == want
}
