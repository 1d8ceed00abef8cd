// Package witness follows a cluster's etcd, and so sees every change to every object in the one order
// in which they happened. It checks the invariants at each change, and draws states that can be compared.
//
// Objects are grouped into trials: each belongs to the trial whose name occurs in its key or its content.
package witness

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

var trialName = regexp.MustCompile(`trial\d{4}`)

// TrialName names the nth trial.
func TrialName(n int) string { return fmt.Sprintf("trial%04d", n) }

// TrialIn returns the first trial that one of the texts names, or "".
func TrialIn(texts ...[]byte) string {
	for _, text := range texts {
		if name := trialName.Find(text); name != nil {
			return string(name)
		}
	}
	return ""
}

// Object is an object of a built-in kind. Nobody may change it.
type Object interface {
	metav1.Object
	runtime.Object
}

// A Change has no Old for a creation, and no New for a removal.
type Change struct {
	Old, New Object
	Revision int64
}

// Witness holds a copy of the cluster.
type Witness struct {
	etcd etcd

	mu       sync.Mutex
	advanced *sync.Cond
	revision int64
	broken   error
	trialOf  map[string]string // by etcd's key
	trials   map[string]*record
	ranges   ranges
}

type record struct {
	view      View
	history   history
	observers []func(View, Change)
	owned     []Change // deletions that began while an owner lived
	breaches  []string
}

// Follow starts from etcd's first revision, so it must come before the first compaction.
func Follow(ctx context.Context, etcdURL string) *Witness {
	w := newWitness(etcd{ctx, etcdURL})
	go func() {
		err := w.etcd.watch(w.receive)
		w.mu.Lock()
		defer w.mu.Unlock()
		w.broken = fmt.Errorf("following etcd: %w", err)
		w.advanced.Broadcast()
	}()
	return w
}

func newWitness(e etcd) *Witness {
	w := &Witness{etcd: e, trialOf: map[string]string{}, trials: map[string]*record{}, ranges: ranges{}}
	w.advanced = sync.NewCond(&w.mu)
	return w
}

func (w *Witness) of(trial string) *record {
	if w.trials[trial] == nil {
		w.trials[trial] = &record{view: View{}, history: newHistory()}
	}
	return w.trials[trial]
}

func (w *Witness) receive(key string, value []byte, revision int64) {
	var current Object
	if !strings.HasPrefix(key, "/registry/events/") && !strings.HasPrefix(key, "/registry/leases/") {
		// What does not decode is of no built-in kind, or is the API server's own.
		decoded, _, _ := scheme.Codecs.UniversalDeserializer().Decode(value, nil, nil)
		current, _ = decoded.(Object)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.revision = revision
	w.advanced.Broadcast()
	trial, known := w.trialOf[key]
	switch {
	case current == nil && !known:
		return
	case current == nil:
		delete(w.trialOf, key)
	default:
		current.SetResourceVersion(fmt.Sprint(revision))
		if !known {
			trial = TrialIn([]byte(key), value)
			w.trialOf[key] = trial
		}
	}
	w.apply(w.of(trial), key, Change{w.of(trial).view[key], current, revision})
}

func (w *Witness) apply(r *record, key string, c Change) {
	if r.view[key] = c.New; c.New == nil {
		delete(r.view, key)
	}
	r.history.note(c)
	if c.beginsDeletion() && ownerLives(r.view, c.Old) {
		r.owned = append(r.owned, c)
	}
	for _, breach := range append(check(r.view, c), w.ranges.check(c)...) {
		r.breaches = append(r.breaches, fmt.Sprintf("at revision %d: %s", c.Revision, breach))
	}
	for _, observe := range r.observers {
		observe(r.view, c)
	}
}

// Sync waits until the copy holds all that has happened so far, and returns that revision.
func (w *Witness) Sync() (int64, error) {
	revision, err := w.etcd.revision()
	w.mu.Lock()
	defer w.mu.Unlock()
	for err == nil && w.revision < revision {
		if err = w.broken; err == nil {
			w.advanced.Wait()
		}
	}
	return revision, err
}

// View returns a trial's objects as they were last seen.
func (w *Witness) View(trial string) View {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.of(trial).view)
}

// TrialOf finds the trial of a cluster-scoped object whose name does not tell it.
func (w *Witness) TrialOf(resource, name string) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.trialOf["/registry/"+resource+"/"+name]
}

// Observe calls f after each later change in a trial. It must not block, keep the view, or call the witness.
func (w *Witness) Observe(trial string, f func(View, Change)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.of(trial).observers = append(w.of(trial).observers, f)
}

// Require adds an invariant to a trial, until the function that it returns is called.
func (w *Witness) Require(trial string, holds func(View) error) (lift func()) {
	lifted := false
	w.Observe(trial, func(v View, c Change) {
		if lifted {
			return
		}
		if err := holds(v); err != nil {
			lifted = true
			w.of(trial).breaches = append(w.of(trial).breaches, fmt.Sprintf("at revision %d: %v", c.Revision, err))
		}
	})
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		lifted = true
	}
}

// Collected says that the garbage collector deleted an object of that name between two revisions.
// etcd does not know who asked for a change, and other loops may delete what has a living owner.
func (w *Witness) Collected(trial, name string, after, until int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	r := w.of(trial)
	for _, c := range r.owned {
		if c.Old.GetName() == name && after < c.Revision && c.Revision <= until {
			r.breaches = append(r.breaches, fmt.Sprintf("at revision %d: %s was collected while its owner lived", c.Revision, describe(c.Old)))
		}
	}
}

// Breaches returns, and forgets, the breaches of invariants in some trials, or with none given in all.
func (w *Witness) Breaches(trials ...string) (all []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(trials) == 0 {
		trials = slices.Sorted(maps.Keys(w.trials))
	}
	for _, trial := range trials {
		all, w.of(trial).breaches = append(all, w.of(trial).breaches...), nil
	}
	return all
}
