package meta

// An Action is a sort of destructive write.
type Action string

// The runtime recognizes a delete, the removal of a finalizer and a scale to zero. A loop names the others.
const (
	Delete          Action = "delete"
	RemoveFinalizer Action = "remove finalizer"
	ScaleToZero     Action = "scale to zero"
	// Evict is the delete of a pod for a taint.
	Evict Action = "evict"
	// Taint gives a node a NoExecute taint.
	Taint Action = "taint"
	// Detach takes a volume from a node.
	Detach Action = "detach"
	// Recycle begins to delete the files of a volume.
	Recycle Action = "recycle"
)

// Removes reports whether the action deletes its object.
func (a Action) Removes() bool { return a == Delete || a == Evict }
