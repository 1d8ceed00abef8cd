package leaderelection

import (
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// descriptionKey is the annotation in which the holder describes itself, after its identity.
const descriptionKey = "minikcm.io/holder"

func (e *Elector) describe(lease *coordinationv1.Lease) {
	if e.config.Description != "" {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, descriptionKey, e.config.Identity+" "+e.config.Description)
	}
}

// DescriptionOf returns the [Config.Description] of a Lease's holder, or "".
// It ignores that of an earlier holder, since upstream keeps annotations that it does not know.
func DescriptionOf(lease *coordinationv1.Lease) string {
	description, current := strings.CutPrefix(lease.Annotations[descriptionKey], holderOf(lease)+" ")
	if !current {
		return ""
	}
	return description
}
