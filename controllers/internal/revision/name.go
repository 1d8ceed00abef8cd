package revision

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Name joins an owner's name, shortened if need be, to a hash.
func Name(owner, hash string) string {
	return nameWithin(validation.DNS1123SubdomainMaxLength, owner, hash)
}

// LabelName is [Name] for a StatefulSet's revision, whose name is the value of a label on its pods.
func LabelName(owner, hash string) string {
	return nameWithin(validation.LabelValueMaxLength, owner, hash)
}

func nameWithin(length int, owner, hash string) string {
	room := max(length-len("-"+hash), 0)
	return strings.TrimRight(owner[:min(len(owner), room)], ".") + "-" + hash
}
