package inspect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/internal/inspect/whatif"
	"github.com/minikcm/minikcm/internal/runtime/host"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/meta"
)

// Forecast is what the deletion of one object would bring about.
type Forecast struct {
	Deleted       Deletion `json:"deleted"`
	LostVolumes   []Volume `json:"lostVolumes"`
	BrakedVolumes []Volume `json:"volumesHeldByBrake"`
	DarkServices  []Object `json:"servicesWithoutEndpoints"`
	New           []Object `json:"comesBack"`
	Holds         []Hold   `json:"holds"`
	// Errors make the forecast incomplete.
	Errors []string `json:"errors"`
}

// Deletion is an object that is deleted, with those that are deleted because of that.
type Deletion struct {
	Object    Object      `json:"object"`
	Fate      whatif.Fate `json:"fate"`
	Following []Deletion  `json:"following,omitempty"`

	resource string
}

// Volume is a PV whose data is at stake.
type Volume struct {
	Volume   Object `json:"volume"`
	Claim    Object `json:"claim"`
	Capacity string `json:"capacity"`
	// InUse is set if the volume lasts until the pods that use its PVC have gone.
	InUse bool `json:"inUse,omitempty"`
}

func (v Volume) String() string {
	text := fmt.Sprintf("%s, %s, of %s", v.Volume, v.Capacity, v.Claim)
	if v.InUse {
		text += ", as soon as no pod uses it"
	}
	return text
}

// Hold is an object that stays terminating unless somebody acts.
type Hold struct {
	Object     Object   `json:"object"`
	Finalizers []string `json:"finalizers"`
}

func (h Hold) String() string {
	return fmt.Sprintf("%s: %s", h.Object, cmp.Or(strings.Join(h.Finalizers, ", "), "its node does not answer"))
}

// Forecast plays a deletion through in a copy of the objects that it can touch.
func (c *Cluster) Forecast(ctx context.Context, kind string, key loop.Key, cascade metav1.DeletionPropagation) (*Forecast, error) {
	api, err := c.resolve(kind)
	if err != nil {
		return nil, err
	}
	target := meta.Ref{API: api, Name: key.Name}
	if api.Namespaced {
		target.Namespace = key.Namespace
	}
	if err := c.locate(ctx, target); err != nil {
		return nil, err
	}
	outcome, err := whatif.Ask(ctx, whatif.Question{
		Reader: c.reader, Offers: c.offers, Unavailable: c.unavailable, Clock: c.Clock, Loops: c.Loops, Target: target, Cascade: cascade,
	})
	if err != nil {
		return nil, err
	}
	f := &Forecast{
		Deleted: c.deletionOf(outcome.Deleted), DarkServices: c.sortedObjects(outcome.DarkServices), New: c.sortedObjects(outcome.New),
		LostVolumes: c.sortedVolumes(outcome.LostVolumes), BrakedVolumes: c.sortedVolumes(outcome.BrakedVolumes),
		Holds: []Hold{}, Errors: append([]string{}, unreadable(&host.Report{Unreadable: outcome.Unreadable})...),
	}
	for _, down := range c.unavailable {
		// The metrics APIs store nothing, and matter only in that a namespace waits for them.
		if !strings.HasSuffix("."+down.Group, ".metrics.k8s.io") || api == kinds.Namespaces.API() {
			f.Errors = append(f.Errors, fmt.Sprintf("the API %s does not answer, so its objects are unknown, and no namespace can go", down))
		}
	}
	for _, hold := range outcome.Holds {
		f.Holds = append(f.Holds, Hold{c.objectOf(hold.Ref), hold.Finalizers})
	}
	slices.SortFunc(f.Holds, func(a, b Hold) int { return a.Object.compare(b.Object) })
	return f, nil
}

func (c *Cluster) deletionOf(found *whatif.Deletion) Deletion {
	d := Deletion{Object: c.objectOf(found.Ref), Fate: found.Fate, resource: found.API.Resource}
	for _, next := range found.Following {
		d.Following = append(d.Following, c.deletionOf(next))
	}
	slices.SortFunc(d.Following, func(a, b Deletion) int { return a.Object.compare(b.Object) })
	return d
}

func (c *Cluster) sortedVolumes(found []whatif.Volume) []Volume {
	volumes := []Volume{}
	for _, v := range found {
		volumes = append(volumes, Volume{c.objectOf(v.Volume), c.objectOf(v.Claim), v.Capacity, v.InUse})
	}
	slices.SortFunc(volumes, func(a, b Volume) int { return a.Claim.compare(b.Claim) })
	return volumes
}

func (c *Cluster) sortedObjects(refs []meta.Ref) []Object {
	objects := []Object{}
	for _, ref := range refs {
		objects = append(objects, c.objectOf(ref))
	}
	slices.SortFunc(objects, Object.compare)
	return objects
}

// Print writes the forecast for a person.
func (f *Forecast) Print(s *Screen) {
	const maxLines = 20
	s.section(alarm, "What goes")
	s.line(heading, "%s", describeGroup([]Deletion{f.Deleted}))
	printFollowing(s, []Deletion{f.Deleted}, "", 0)

	s.list(alarm, "Volumes that lose their data", textsOf(f.LostVolumes), maxLines)
	s.list(alarm, "Volumes that only the deletion brake saves", textsOf(f.BrakedVolumes), maxLines)
	s.list(alarm, "Services that are left with no endpoints", textsOf(f.DarkServices), maxLines)
	s.list(heading, "What comes back", describeNew(f.New), maxLines)
	s.list(heading, "What finalizers would hold up", textsOf(f.Holds), maxLines)
	s.list(alarm, "The answer may be incomplete", f.Errors, maxLines)
	s.section(heading, fmt.Sprintf("Objects deleted: %d. Volumes destroyed: %d. Nothing has been changed.",
		countDeletions([]Deletion{f.Deleted}), len(f.LostVolumes)))
}

func textsOf[T fmt.Stringer](items []T) (texts []string) {
	for _, item := range items {
		texts = append(texts, item.String())
	}
	return texts
}

// printFollowing prints what follows from a group of deletions, with one line for all that have the same kind and fate.
func printFollowing(s *Screen, group []Deletion, indent string, depth int) {
	const deepest = 10
	groups := map[string][]Deletion{}
	for _, d := range group {
		for _, next := range d.Following {
			key := next.Object.Kind + " " + string(next.Fate)
			groups[key] = append(groups[key], next)
		}
	}
	if depth == deepest && len(groups) > 0 {
		s.line(plain, "%s└─ and %d more; -o json has them all", indent, countDeletions(group)-len(group))
		return
	}
	for i, key := range slices.Sorted(maps.Keys(groups)) {
		first, rest := branch(indent, i == len(groups)-1)
		s.line(plain, "%s%s", first, describeGroup(groups[key]))
		printFollowing(s, groups[key], rest, depth+1)
	}
}

var fates = map[whatif.Fate]string{
	whatif.GoesLater: " (after a hold below has ended)",
	whatif.Stays:     " (stays terminating)",
}

func describeGroup(group []Deletion) string {
	if len(group) == 1 {
		return group[0].Object.String() + fates[group[0].Fate]
	}
	var names []string
	for _, d := range group {
		names = append(names, d.Object.Name)
	}
	return fmt.Sprintf("%d %s: %s%s", len(group), group[0].resource, firstFew(names), fates[group[0].Fate])
}

// describeNew gives no names for a kind of which there are several, since generated ones would differ in the real cluster.
func describeNew(objects []Object) (lines []string) {
	byKind := map[string][]Object{}
	for _, o := range objects {
		byKind[o.Kind] = append(byKind[o.Kind], o)
	}
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		if same := byKind[kind]; len(same) == 1 {
			lines = append(lines, same[0].String())
		} else {
			lines = append(lines, fmt.Sprintf("%s: %d new", kind, len(same)))
		}
	}
	return lines
}

func firstFew(names []string) string {
	const shown = 3
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

func countDeletions(group []Deletion) int {
	count := len(group)
	for _, d := range group {
		count += countDeletions(d.Following)
	}
	return count
}
