package meta

import "time"

// Ref names an object of any kind.
type Ref struct {
	API             API
	Namespace, Name string
}

// Finding is something that a loop has to say about an object. The commands explain, status and plan print it.
type Finding struct {
	// Text says what is so, and Advice what a person can do about it.
	Text, Advice string
	// Stuck is set if the object will not make progress by itself.
	Stuck bool
	// Unsupported is set if the object needs something that minikcm does not do.
	Unsupported bool
	// Due, unless it is zero, is when the loop will do what Text says.
	Due time.Time
	// Causes are the objects whose own findings tell more.
	Causes []Ref
}
