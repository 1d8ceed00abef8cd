package slicing

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/backends"
)

// world applies plans as the API server would.
type world struct {
	slices []*Slice
	made   int
}

func (w *world) settle(want *Want) (writes int) {
	drafts, surplus := plan(slices.Clone(w.slices), want)
	for _, d := range drafts {
		s := d.slice
		if s == nil {
			w.made++
			s = &Slice{AddressType: d.group.Family}
			s.Name, s.OwnerReferences = fmt.Sprint(w.made), []metav1.OwnerReference{*want.Owner}
			w.slices = append(w.slices, s)
		}
		d.fill(s, want)
	}
	w.slices = slices.DeleteFunc(w.slices, func(s *Slice) bool { return slices.Contains(surplus, s) })
	return len(drafts) + len(surplus)
}

func wanting(ready map[int]bool, ports ...int32) *Want {
	g := Group{Family: discoveryv1.AddressTypeIPv4}
	for _, port := range ports {
		g.Ports = append(g.Ports, discoveryv1.EndpointPort{Port: &port})
	}
	for i, is := range ready {
		e := discoveryv1.Endpoint{Addresses: []string{fmt.Sprint("10.0.0.", i)}, Conditions: discoveryv1.EndpointConditions{Ready: &is}}
		g.Endpoints = append(g.Endpoints, Endpoint{Endpoint: e})
	}
	return &Want{Owner: &metav1.OwnerReference{UID: "owner", Controller: new(true)}, Groups: []Group{g}, Size: 4}
}

func TestOneChangeTakesOneWriteAndListsEachEndpointOnce(t *testing.T) {
	for seed := range uint64(50) {
		random, w, ready := rand.New(rand.NewPCG(seed, 0)), &world{}, map[int]bool{}
		w.settle(wanting(ready, 80))
		for step := range 100 {
			i := random.IntN(20)
			if is, present := ready[i]; present && random.IntN(2) == 0 {
				delete(ready, i)
			} else {
				ready[i] = !is
			}
			if first, second := w.settle(wanting(ready, 80)), w.settle(wanting(ready, 80)); first != 1 || second != 0 {
				t.Fatalf("seed %d, step %d: %d writes, and then %d", seed, step, first, second)
			}
			listed := map[string]int{}
			for _, s := range w.slices {
				if n := len(s.Endpoints); n > 4 || n == 0 && len(w.slices) > 1 {
					t.Fatalf("seed %d, step %d: one of %d slices has %d endpoints", seed, step, len(w.slices), n)
				}
				for _, e := range s.Endpoints {
					listed[e.Addresses[0]]++
				}
			}
			for i := range ready {
				if listed[fmt.Sprint("10.0.0.", i)] != 1 || len(listed) != len(ready) {
					t.Fatalf("seed %d, step %d: %v is listed as %v", seed, step, ready, listed)
				}
			}
		}
	}
}

func TestPlan(t *testing.T) {
	two := map[int]bool{1: true, 2: true}
	for name, c := range map[string]struct {
		change                    func(*Want, *world)
		creates, updates, deletes int
	}{
		"ports in another order":     {func(w *Want, _ *world) { slices.Reverse(w.Groups[0].Ports) }, 0, 0, 0},
		"a lower size":               {func(w *Want, _ *world) { w.Size = 1 }, 0, 0, 0},
		"another port":               {func(w *Want, _ *world) { w.Groups[0].Ports = w.Groups[0].Ports[:1] }, 0, 1, 0},
		"another label":              {func(w *Want, _ *world) { w.Labels = map[string]string{"a": "b"} }, 0, 1, 0},
		"another family":             {func(w *Want, _ *world) { w.Groups[0].Family = discoveryv1.AddressTypeIPv6 }, 1, 0, 1},
		"another owner":              {func(w *Want, _ *world) { w.Owner.UID = "new" }, 1, 0, 1},
		"a twin":                     {func(_ *Want, w *world) { w.slices = append(w.slices, w.slices[0].DeepCopy()) }, 0, 0, 1},
		"an endpoint with no fields": {func(_ *Want, w *world) { w.slices[0].Endpoints[0] = discoveryv1.Endpoint{} }, 0, 1, 0},
		"orphaned by its owner":      {func(want *Want, w *world) { want.Closing, w.slices[0].OwnerReferences = true, nil }, 0, 0, 0},
	} {
		w, want := &world{}, wanting(two, 80, 81)
		w.settle(wanting(two, 80, 81))
		c.change(want, w)
		drafts, surplus := plan(w.slices, want)
		updates := len(slices.DeleteFunc(slices.Clone(drafts), func(d *draft) bool { return d.slice == nil }))
		if creates := len(drafts) - updates; creates != c.creates || updates != c.updates || len(surplus) != c.deletes {
			t.Errorf("%s: %d creates, %d updates and %d deletes", name, creates, updates, len(surplus))
		}
	}
}

func TestWhatAWebhookHasAmendedIsNotSentAgain(t *testing.T) {
	three := map[int]bool{1: true, 2: true, 3: true}
	for name, amend := range map[string]func(*Slice){
		"a label":       func(s *Slice) { s.Labels = map[string]string{"seen": "yes"} },
		"a port":        func(s *Slice) { s.Ports = []discoveryv1.EndpointPort{{Port: new(int32(15001))}} },
		"an omission":   func(s *Slice) { s.Endpoints = s.Endpoints[1:] },
		"another field": func(s *Slice) { s.Endpoints[2].Zone = new("elsewhere") },
	} {
		want, stored, amendments := wanting(three, 80), &Slice{AddressType: discoveryv1.AddressTypeIPv4}, backends.NewAmendments()
		stored.OwnerReferences, stored.ResourceVersion = []metav1.OwnerReference{*want.Owner}, "1"
		drafts, _ := plan(nil, want)
		drafts[0].fill(stored, want)
		exact := drafts[0].storedAs(stored, want)
		amend(stored)
		if !exact || drafts[0].storedAs(stored, want) {
			t.Errorf("%s: the amendment is not told from an exact copy", name)
		}
		amendments.Note(stored, drafts[0].digest(want))
		repeats := func(want *Want) bool {
			drafts, _ := plan([]*Slice{stored}, want)
			return amendments.Repeats(drafts[0].slice, func() backends.Digest { return drafts[0].digest(want) })
		}
		idle, changed := repeats(wanting(three, 80)), repeats(wanting(map[int]bool{1: true, 2: true, 3: false}, 80))
		stored.ResourceVersion = "2"
		if edited := repeats(want); !idle || changed || edited {
			t.Errorf("%s: a write is skipped when idle: %v, after a pod's change: %v, after an edit: %v", name, idle, changed, edited)
		}
	}
}
