// Package revision keeps the history of a workload's templates in ControllerRevisions.
//
// A revision is recognised by what its template means, never by its name or its bytes. Both
// differ between releases, and a revision that goes unrecognised restarts every pod.
// A revision that is lost, as in a restore from a backup, is made again from the hash on its pods.
package revision

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/controllers/internal/release"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

// Revision is one template that a workload has had.
type Revision = appsv1.ControllerRevision

// Keeper keeps the histories of one kind of owner.
type Keeper[O loop.Whole] struct {
	family    *family.Family[O, *Revision]
	byMeaning loop.Index[*Revision, meaning]
	hashLabel string
	hashing   Hashing
	server    release.Server
}

// NewKeeper makes a keeper that puts a revision's hash in the given label, and wakes owners whose revisions change. Call it in Setup.
func NewKeeper[O loop.Whole](l *loop.Loop, pods family.Pods[O], hashLabel string, hashing Hashing, wake func(loop.Key)) *Keeper[O] {
	revisions := loop.Watch(l, kinds.ControllerRevisions)
	k := &Keeper[O]{family: family.Beside(pods.Family, revisions), hashLabel: hashLabel, hashing: hashing}
	// With the index, a revision is parsed when it changes, and not at each pass.
	k.byMeaning = loop.NewIndex(revisions, "meaning", func(r *Revision) []meaning {
		template, _ := Template(r)
		return append(standsInFor(r), meaningOf(r.Namespace, template))
	})
	k.family.Wake(wake, nil)
	return k
}

// Present is what an owner says of its present template.
type Present struct {
	Template   *corev1.PodTemplateSpec
	Collisions *int32
	// Observed tells that the status is of this very spec, so that the template has already been given a revision.
	Observed bool
	// Name is what the status calls that revision, if it does.
	Name string
	// Pods counts the owner's active pods by the hash that they are labelled with.
	Pods map[string]int
}

// History is an owner's revisions.
type History struct {
	// All is in order, oldest first.
	All []*Revision
	// Latest is the revision of the present template. It is not in All while it still belongs to an earlier owner of the same name.
	Latest *Revision
	// Equal holds Latest and all that mean the same, whoever owns them: when an owner
	// is recreated over its orphans, the cache may show the pods free before their revision.
	Equal []*Revision
	// Broken holds those of All that have no template.
	Broken []*Revision
	// Collisions is for the owner's status.
	Collisions *int32
}

// Sync returns an owner's history, having made sure that the present template is its newest revision.
// For an owner that is being deleted it writes nothing, so Latest may not be stored.
func (k *Keeper[O]) Sync(p *loop.Pass, owner O, present Present) (*History, error) {
	all, err := k.family.Claim(p, owner)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(all, func(a, b *Revision) int { return cmp.Or(cmp.Compare(a.Revision, b.Revision), objects.ByAge(a, b)) })
	h := &History{
		All: all, Equal: k.byMeaning.Get(meaningOf(owner.GetNamespace(), present.Template)), Collisions: present.Collisions,
		Broken: among(all, k.byMeaning.Get(meaningOf(owner.GetNamespace(), nil))),
	}
	for _, broken := range h.Broken {
		_, err := Template(broken)
		k.family.Owners.Warn(p, owner, "InvalidRevision", "Cannot roll back to %v", err)
	}
	if err := k.restore(p, owner, present, h); err != nil {
		return nil, err
	}
	own := slices.DeleteFunc(among(h.All, h.Equal), func(r *Revision) bool { return !k.usable(r.Name) })
	if len(own) == 0 {
		if err := k.begin(p, owner, present, h); err != nil {
			return nil, err
		}
		return h, nil
	}
	h.Latest = own[len(own)-1]
	if h.Latest != h.All[len(h.All)-1] && !loop.Terminating(owner) {
		if _, err := k.family.Children.Update(p, h.Latest, func(r *Revision) { r.Revision = h.nextNumber() }); err != nil {
			return nil, fmt.Errorf("renumbering ControllerRevision %s: %w", h.Latest.Name, err)
		}
	}
	return h, nil
}

// among returns, in their order, the revisions that are also in others.
func among(revisions, others []*Revision) []*Revision {
	uids := sets.New[types.UID]()
	for _, other := range others {
		uids.Insert(other.UID)
	}
	return slices.DeleteFunc(slices.Clone(revisions), func(r *Revision) bool { return !uids.Has(r.UID) })
}

// restore makes again the revisions of the present template that pods name, but that no longer exist.
// Upstream regards only the newest revision as up to date, so the one with the most pods is created last.
func (k *Keeper[O]) restore(p *loop.Pass, owner O, present Present, h *History) error {
	unknown := maps.Clone(present.Pods)
	for _, r := range h.All {
		delete(unknown, r.Labels[k.hashLabel])
	}
	maps.DeleteFunc(unknown, func(hash string, _ int) bool { return k.taken(owner, k.name(owner, hash)) })
	for _, hash := range k.hashing.Matching(present.Template, h.Collisions, unknown) {
		if err := k.create(p, owner, present.Template, k.name(owner, hash), h); err != nil {
			return err
		}
	}
	return nil
}

// begin gives the present template a revision, and makes that the latest.
func (k *Keeper[O]) begin(p *loop.Pass, owner O, present Present, h *History) error {
	minor, err := k.server.Binary(p)
	if err != nil {
		return err
	}
	name := k.name(owner, k.hashing.Hash(present.Template, minor, h.Collisions))
	if present.Observed && k.usable(present.Name) {
		// The pods carry the name that the template was given. It holds even if that revision was since damaged or deleted.
		name = cmp.Or(present.Name, name)
		h.Latest = h.Named(name)
		if h.Latest != nil {
			h.Equal = append(h.Equal, h.Latest)
			k.recordStandIn(p, owner, h.Latest, present.Template)
			return nil
		}
	}
	for k.taken(owner, name) {
		// An earlier owner of this name may have left the same template behind. That is no collision, and serves until it is collected.
		if i := slices.IndexFunc(h.Equal, func(r *Revision) bool { return r.Name == name }); i >= 0 {
			h.Latest = h.Equal[i]
			return nil
		}
		h.Collisions = new(ptr.Deref(h.Collisions, 0) + 1)
		name = k.name(owner, k.hashing.Hash(present.Template, minor, h.Collisions))
	}
	return k.create(p, owner, present.Template, name, h)
}

// create adds a revision of the present template to the history, as the latest.
func (k *Keeper[O]) create(p *loop.Pass, owner O, template *corev1.PodTemplateSpec, name string, h *History) error {
	// The data cannot be changed later. It must suit the upstream that the cluster would go back to,
	// which is never newer than its API server.
	minor, err := k.server.Binary(p)
	if err != nil {
		return err
	}
	data, err := encode(template, minor < omitsNullTimestamps)
	if err != nil {
		return err
	}
	hash := name[strings.LastIndex(name, "-")+1:]
	fresh := &Revision{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: owner.GetNamespace(), Name: name, OwnerReferences: []metav1.OwnerReference{k.family.Reference(owner)},
			Labels: labels.Merge(template.Labels, labels.Set{k.hashLabel: hash}), Annotations: owner.GetAnnotations(),
		},
		Data: runtime.RawExtension{Raw: data}, Revision: h.nextNumber(),
	}
	if !loop.Terminating(owner) {
		fresh, err = k.family.Children.Create(p, fresh)
	}
	if err != nil {
		if !loop.Routine(err) {
			k.family.Owners.Warn(p, owner, "FailedCreate", "Error creating ControllerRevision %s: %v", name, err)
		}
		return fmt.Errorf("creating ControllerRevision %s: %w", name, err)
	}
	if !loop.Terminating(owner) {
		// Pods can use a revision whose labels were changed, so the error is dropped. The check only keeps those from piling up.
		_ = k.family.CheckLabels(p, owner, fresh)
	}
	h.All, h.Equal, h.Latest = append(h.All, fresh), append(h.Equal, fresh), fresh
	return nil
}

func (k *Keeper[O]) name(owner O, hash string) string {
	if k.hashing.nameInLabel {
		return LabelName(owner.GetName(), hash)
	}
	return Name(owner.GetName(), hash)
}

// usable is false of a StatefulSet's revision that upstream has given a name which no pod can have as a label.
func (k *Keeper[O]) usable(name string) bool {
	return !k.hashing.nameInLabel || len(name) <= validation.LabelValueMaxLength
}

func (k *Keeper[O]) taken(owner O, name string) bool {
	_, found := k.family.Children.Get(owner.GetNamespace(), name)
	return found
}

// Counting says which of the old revisions count towards a history limit.
type Counting int

const (
	// CountUnused is a StatefulSet's way: the limit comes on top of the revisions that are in use.
	CountUnused Counting = iota
	// CountAll is a DaemonSet's way: an old revision that is in use takes up one of the places.
	CountAll
)

// Trim deletes the oldest of the revisions that are out of use, as far as there are more than limit. A negative limit keeps all.
func (k *Keeper[O]) Trim(p *loop.Pass, h *History, limit *int32, counting Counting, inUse func(*Revision) bool) error {
	keep := int(ptr.Deref(limit, 10))
	if keep < 0 || len(h.All) <= keep {
		return nil
	}
	old := slices.DeleteFunc(slices.Clone(h.All), func(r *Revision) bool { return r == h.Latest || loop.Terminating(r) })
	unused := slices.DeleteFunc(slices.Clone(old), inUse)
	if counting == CountAll {
		keep = max(keep-(len(old)-len(unused)), 0)
	}
	expired := unused[:max(len(unused)-keep, 0)]
	return loop.Parallel(expired, func(r *Revision) error {
		owner := loop.Itself
		if ref := loop.ControllerOf(r); ref != nil {
			owner = loop.OwnerCause(r.Namespace, *ref)
		}
		beyondLimit := p.Because("HistoryLimit", owner, "no pod uses it, and it is beyond the revisionHistoryLimit of %d", keep)
		return k.family.Children.Delete(beyondLimit, r, loop.IfUnchanged())
	})
}

// Named returns the revision of that name, or nil.
func (h *History) Named(name string) *Revision {
	if i := slices.IndexFunc(h.All, func(r *Revision) bool { return r.Name == name }); i >= 0 {
		return h.All[i]
	}
	return nil
}

func (h *History) nextNumber() int64 {
	if len(h.All) == 0 {
		return 1
	}
	last := h.All[len(h.All)-1].Revision
	return max(last+1, last) // Someone may have set the number so high that it would overflow.
}
