package revision

import "github.com/minikcm/minikcm/loop"

// Explain names the revisions that an owner has yet to adopt.
func (k *Keeper[O]) Explain(e *loop.Explanation, owner O) {
	revisions, _ := k.family.Claimable(owner) // The owner's own pass warns of a selector that is invalid.
	k.family.ExplainAdoptions(e, revisions)
}
