package memserver

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/minikcm/minikcm/loop/meta"
)

// Change is one write to the store.
type Change struct {
	Resource schema.GroupResource
	// Revision is the resourceVersion that the write made.
	Revision int
	Time     time.Time
	// Before is nil for a new object, and After for one that was removed.
	Before, After Object
}

// firstRevision is that of the empty store. It is not 0, since in a request that means "any version".
const firstRevision = 1

// Revision returns the resourceVersion of the latest write.
func (s *Server) Revision() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.revision()
}

func (s *Server) revision() int { return firstRevision + len(s.history) }

// changesAfter needs the lock. The result stays valid without it, because the history only grows.
func (s *Server) changesAfter(revision int) []Change {
	return s.history[min(max(revision-firstRevision, 0), len(s.history)):]
}

// Objects returns all objects of a resource, in the order of their namespaces and names.
func (s *Server) Objects(resource schema.GroupResource) []Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.objectsAt(resource, s.revision())
}

// objectsAt undoes the changes since a revision, so that all pages of a list show the same moment.
func (s *Server) objectsAt(resource schema.GroupResource, revision int) []Object {
	objects := maps.Clone(s.objects[resource])
	for _, c := range slices.Backward(s.changesAfter(revision)) {
		switch {
		case c.Resource != resource:
		case c.Before == nil:
			delete(objects, meta.KeyOf(c.After))
		default:
			objects[meta.KeyOf(c.Before)] = c.Before
		}
	}
	return slices.SortedFunc(maps.Values(objects), func(a, b Object) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
}

// Load stores an object that exists already elsewhere, so it keeps its status and metadata, and meets no validation.
// It replaces any object of that name, and gets a UID, a creationTimestamp and a generation only if it lacks them.
// Like an update, it removes a terminating object that nothing holds any more. The server keeps the argument.
func (s *Server) Load(t Type, o Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if o.GetUID() == "" {
		o.SetUID(uuid.NewUUID())
	}
	if created := o.GetCreationTimestamp(); created.IsZero() {
		o.SetCreationTimestamp(metav1.Now())
	}
	if t.Generations && o.GetGeneration() == 0 {
		o.SetGeneration(1)
	}
	stored := s.objects[t.GroupResource()][meta.KeyOf(o)]
	if stored == nil {
		s.commit(t, nil, o)
		return
	}
	countGeneration(t, stored, o)
	s.replace(t, stored, o)
}

// Remove drops an object at once, whatever holds it. It reports whether there was one.
func (s *Server) Remove(t Type, key meta.Key) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	stored := s.objects[t.GroupResource()][key]
	if stored != nil {
		s.commit(t, stored, nil)
	}
	return stored != nil
}

// replace stores the new state of an object, unless nothing differs. If the object's deletion can now finish, it is removed.
func (s *Server) replace(t Type, stored, next Object) Object {
	next.SetResourceVersion(stored.GetResourceVersion())
	switch {
	case reflect.DeepEqual(stored, next):
	case mayGo(t, next):
		s.commit(t, stored, nil)
	default:
		s.commit(t, stored, next)
	}
	return next
}

// commit makes one change, and gives after its resourceVersion. It needs the lock.
func (s *Server) commit(t Type, before, after Object) {
	resource, revision := t.GroupResource(), s.revision()+1
	if after == nil {
		delete(s.objects[resource], meta.KeyOf(before))
	} else {
		after.SetResourceVersion(strconv.Itoa(revision))
		s.objects[resource][meta.KeyOf(after)] = after
	}
	s.history = append(s.history, Change{Resource: resource, Revision: revision, Time: time.Now(), Before: before, After: after})
	s.changed.Announce()
}
