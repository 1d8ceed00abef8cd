package rules

import (
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

// A Source gives a loop the rules of namespaces.
type Source struct{ namespaces *loop.Kind[*corev1.Namespace] }

// Watch calls changed with the name of each namespace whose rules may have changed. Call it in Setup.
func Watch(l *loop.Loop, changed func(namespace string)) Source {
	namespaces := loop.Watch(l, kinds.Namespaces)
	namespaces.OnLaterChange(func(old, current *corev1.Namespace) {
		if current != nil && (old == nil || !maps.Equal(old.Annotations, current.Annotations)) {
			changed(current.Name)
		}
	})
	return Source{namespaces}
}

// Cached returns the rules of a namespace, as the informer has them.
func (s Source) Cached(name string) Rules {
	if namespace, exists := s.namespaces.Get("", name); exists {
		return Of(Namespace, namespace.Annotations)
	}
	return nil
}

// Live asks the API server for the rules of a namespace. A test writes a rule and then the object that it is for,
// and the two informers may deliver them in either order. So call Live before doing what a rule could have prevented.
func (s Source) Live(p *loop.Pass, name string) (Rules, error) {
	namespace, exists, err := s.namespaces.Live(p, loop.Key{Name: name})
	if err != nil {
		return nil, fmt.Errorf("reading the rules of the namespace %s: %w", name, err)
	}
	if !exists {
		return nil, nil
	}
	return Of(Namespace, namespace.Annotations), nil
}

// Annotated is an object that can carry rules.
type Annotated interface {
	loop.Object
	metav1.Object
	comparable
}

// WarnOfMalformed gives each object of a kind a warning for each malformed rule, whenever its annotations change. Call it in Setup.
func WarnOfMalformed[T Annotated](l *loop.Loop, kind *loop.Kind[T]) {
	carrier := Carrier(kind.API().Kind)
	queue := loop.NewQueue(l, "simulated_rules", func(p *loop.Pass, key loop.Key) error {
		if object, exists := kind.Get(key.Namespace, key.Name); exists {
			for _, problem := range Problems(carrier, object.GetAnnotations()) {
				p.Logger().Error(problem, "A rule is malformed", "kind", carrier)
				kind.Warn(p, object, "InvalidSimulationRule", "%v", problem)
			}
		}
		return nil
	})
	kind.OnChange(func(old, current T) {
		var none T
		if current == none || len(names(current.GetAnnotations())) == 0 {
			return
		}
		if old == none || !maps.Equal(old.GetAnnotations(), current.GetAnnotations()) {
			queue.Add(loop.KeyOf(current))
		}
	})
}
