package revision

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
)

// Hash names a new revision of a template. It differs from upstream's, which changes from one release
// to the next anyway, so it must never be used to recognise a revision that exists.
func Hash(template *corev1.PodTemplateSpec, collisions *int32) string {
	sum := fnv.New32a()
	_ = json.NewEncoder(sum).Encode(template) // API types always encode
	_, _ = fmt.Fprint(sum, ptr.Deref(collisions, 0))
	return rand.SafeEncodeString(strconv.FormatUint(uint64(sum.Sum32()), 10))
}

// Name joins an owner's name, shortened if need be, to a hash.
func Name(owner, hash string) string {
	room := validation.DNS1123SubdomainMaxLength - len("-"+hash)
	return strings.TrimRight(owner[:min(len(owner), room)], ".") + "-" + hash
}
