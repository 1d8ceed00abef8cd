package revision

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Name joins an owner's name, shortened if need be, to a hash.
func Name(owner, hash string) string {
	room := validation.DNS1123SubdomainMaxLength - len("-"+hash)
	return strings.TrimRight(owner[:min(len(owner), room)], ".") + "-" + hash
}
