package backends

import (
	"k8s.io/utils/lru"

	"github.com/minikcm/minikcm/loop"
)

// Amendments remembers the objects that the API server has stored otherwise than they were sent, as after a mutating webhook.
// Such an object never looks right. Sending the same again would only have it amended again, for ever.
type Amendments struct{ byUID *lru.Cache }

type amendment struct {
	resourceVersion string
	sent            Digest
}

// NewAmendments returns an empty memory. To forget an object costs one write.
func NewAmendments() *Amendments {
	const objects = 1 << 14
	return &Amendments{lru.New(objects)}
}

// Note records that stored is what the API server has made of a write with that digest.
func (a *Amendments) Note(stored loop.Object, sent Digest) {
	a.byUID.Add(stored.GetUID(), amendment{stored.GetResourceVersion(), sent})
}

// Repeats reports whether an object is still what the API server has made of the very write that is wanted now.
func (a *Amendments) Repeats(current loop.Object, wanted func() Digest) bool {
	known, _ := a.byUID.Get(current.GetUID())
	last, amended := known.(amendment)
	return amended && last.resourceVersion == current.GetResourceVersion() && last.sent == wanted()
}
