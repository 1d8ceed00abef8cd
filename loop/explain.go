package loop

import "github.com/minikcm/minikcm/loop/meta"

type (
	// Finding is something that a loop has to say about an object. The commands explain, status and plan print it.
	Finding = meta.Finding
	// Ref names an object of any kind, such as the cause of a [Finding].
	Ref = meta.Ref
)

// Ref names an object of this kind.
func (c *Client[T]) Ref(o T) Ref {
	return Ref{API: c.API(), Namespace: o.GetNamespace(), Name: o.GetName()}
}

// Explanation collects the findings about one object.
type Explanation struct {
	// Pass gives the time, and serves for live reads. Writes and Events that are made with it are discarded.
	*Pass
	subject Ref
	add     func(about Ref, f Finding)
}

// Add says something about the object that is being explained.
func (e *Explanation) Add(f Finding) { e.add(e.subject, f) }

// AddAbout says something about another object.
func (e *Explanation) AddAbout(other Ref, f Finding) { e.add(other, f) }

// An explainer returns one function for each object that a loop can explain.
type explainer func() []explainable

type explainable struct {
	subject Ref
	explain func(*Explanation) error
}

// Explainer gives a loop a voice in the commands explain, status and plan. They call explain for each cached object of the kind,
// after a dry run of all loops has ended. A manager that acts never calls it. Call Explainer in Setup.
func Explainer[T Object](k *Kind[T], explain func(*Explanation, T) error) {
	k.loop.explainers = append(k.loop.explainers, func() []explainable { return explainEach(k, explain) })
}

// Explainer is the function [Explainer] for the objects of every kind that pass the test.
func (ks *Kinds) Explainer(wanted func(*Kind[Object], Object) bool, explain func(*Explanation, *Kind[Object], Object) error) {
	ks.loop.explainers = append(ks.loop.explainers, func() (all []explainable) {
		for _, k := range ks.All() {
			for _, o := range k.List("") {
				if wanted(k, o) {
					all = append(all, explainable{k.Ref(o), func(e *Explanation) error { return explain(e, k, o) }})
				}
			}
		}
		return all
	})
}

func explainEach[T Object](k *Kind[T], explain func(*Explanation, T) error) (all []explainable) {
	for _, o := range k.List("") {
		all = append(all, explainable{k.Ref(o), func(e *Explanation) error { return explain(e, o) }})
	}
	return all
}

// PredictRefusal tells a dry run which creates the API server would refuse, as far as stored objects show that.
// Otherwise every create of a dry run succeeds. A manager that acts never calls predict. Call PredictRefusal in Setup.
func (c *Client[T]) PredictRefusal(predict func(Whole) error) { c.predictRefusal = predict }
