package revision

import (
	"crypto/sha256"
	"encoding/hex"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/loop"
)

// standInKey is the annotation in which a revision has the digest of a template that it stands for, but does not hold.
// The two differ once the API server defaults a new field. Only the owner's status then links them, until the next edit of its spec.
const standInKey = "minikcm.io/stands-for-template"

// standsInFor returns the meaning that a revision's annotation gives it, if any.
func standsInFor(r *Revision) []meaning {
	digest, err := hex.DecodeString(r.Annotations[standInKey])
	if err != nil || len(digest) != sha256.Size {
		return nil
	}
	return []meaning{{r.Namespace, [sha256.Size]byte(digest)}}
}

// recordStandIn annotates a revision. A failure is tried again later, and does not keep the owner from its pods.
func (k *Keeper[O]) recordStandIn(p *loop.Pass, owner O, standIn *Revision, template *corev1.PodTemplateSpec) {
	if loop.Terminating(owner) {
		return
	}
	digest := meaningOf(owner.GetNamespace(), template).digest
	_, err := k.family.Children.Update(p, standIn, func(r *Revision) {
		metav1.SetMetaDataAnnotation(&r.ObjectMeta, standInKey, hex.EncodeToString(digest[:]))
	})
	if err != nil {
		p.Logger().V(2).Info("Cannot note that a revision stands for the present template", "revision", standIn.Name, "err", err)
		p.Recheck()
	}
}
