package revision

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash"
	"hash/fnv"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/utils/dump"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/release"
)

// A Hashing gives the hashes with which upstream labels the pods of one kind of workload.
//
// When pods are restored from a backup without their revision or ReplicaSet, that label is the only proof of which
// template they were made from. Their specs are none, since admission adds to a pod and rewrites it.
type Hashing struct {
	newSum func() hash.Hash32
	// spell returns what a release hashes of a template, and suffix what it adds for the collision count.
	spell  func(template *corev1.PodTemplateSpec, minor int) []byte
	suffix func(collisions *int32) []byte
	// nameInLabel is set if the pods' label holds the revision's whole name, and not only its hash.
	nameInLabel bool
}

// ByData is the hashing of StatefulSets. It goes by the data of the ControllerRevision.
var ByData = Hashing{
	newSum: fnv.New32,
	spell: func(template *corev1.PodTemplateSpec, minor int) []byte {
		data, _ := encode(template, minor < omitsNullTimestamps) // API types always encode
		return data
	},
	suffix:      func(collisions *int32) []byte { return fmt.Append(nil, ptr.Deref(collisions, 0)) },
	nameInLabel: true,
}

// ByValue is the hashing of Deployments and DaemonSets. It goes by a printout of the template's Go value.
var ByValue = Hashing{
	newSum: fnv.New32a,
	spell:  printout,
	suffix: func(collisions *int32) []byte {
		if collisions == nil {
			return nil
		}
		return binary.LittleEndian.AppendUint64(nil, uint64(*collisions))
	},
}

// Hash returns the hash that upstream gives a template in the release with that minor version.
func (h Hashing) Hash(template *corev1.PodTemplateSpec, minor int, collisions *int32) string {
	return digest(h.newSum(), h.spell(template, minor), h.suffix(collisions))
}

// Matching returns those of the pods' hashes that stand for the template, whichever manager of whichever
// release made the pods. It takes the number of pods that have each hash, and puts the commonest last.
func (h Hashing) Matching(template *corev1.PodTemplateSpec, collisions *int32, pods map[string]int) []string {
	if len(pods) == 0 {
		return nil
	}
	// The collision count is lost with the status, so the low ones are all tried.
	const likelyCollisions = 8
	counts := []*int32{nil, collisions}
	for count := range int32(likelyCollisions) {
		counts = append(counts, new(count))
	}
	possible := map[string]bool{}
	for minor := release.Oldest; minor <= release.Newest; minor++ {
		text := h.spell(template, minor)
		for _, count := range counts {
			possible[digest(h.newSum(), text, h.suffix(count))] = true
		}
	}
	for _, count := range counts {
		possible[firstReleaseHash(template, count)] = true
	}
	matching := slices.DeleteFunc(slices.Collect(maps.Keys(pods)), func(hash string) bool { return !possible[hash] })
	slices.SortFunc(matching, func(a, b string) int { return cmp.Or(cmp.Compare(pods[a], pods[b]), cmp.Compare(a, b)) })
	return matching
}

// firstReleaseHash is on the pods that minikcm's first release made, for every kind of workload.
func firstReleaseHash(template *corev1.PodTemplateSpec, collisions *int32) string {
	text, _ := json.Marshal(template) // API types always encode
	return digest(fnv.New32a(), text, fmt.Appendf(nil, "\n%d", ptr.Deref(collisions, 0)))
}

func digest(sum hash.Hash32, text, suffix []byte) string {
	_, _ = sum.Write(text) // Writing to a hash never fails.
	_, _ = sum.Write(suffix)
	return rand.SafeEncodeString(strconv.FormatUint(uint64(sum.Sum32()), 10))
}

// printout gives the template's Go value as it is in the k8s.io/api of a release.
func printout(template *corev1.PodTemplateSpec, minor int) []byte {
	// A quantity's private fields are printed too, and change with use. Upstream's are fresh from protobuf.
	var fresh corev1.PodTemplateSpec
	encoding, _ := template.Marshal() // API types always encode, and decode again
	_ = fresh.Unmarshal(encoding)

	text := dump.ForHash(fresh)
	for _, added := range addedFields {
		if minor < added.minor {
			text = added.undo.Replace(text)
		}
	}
	return []byte(text)
}

// addedFields has the fields that each release added to a pod template, newest first. A printout names every field,
// even one that is not set, so an older release's lacks them. When k8s.io/api is upgraded, its new fields must be added here.
var addedFields = []struct {
	minor int
	undo  *strings.Replacer
}{
	{37, strings.NewReplacer(
		" EvictionResponders:([]v1.EvictionResponder)<nil>", "",
		" Protocol:(*v1.HTTPProtocol)<nil>", "",
		" Mode:(*v1.GRPCProbeMode)<nil>", "",
		" BindMountOptions:([]string)<nil>", "",
		" DefaultUser:(*int64)<nil>", "",
		" User:(*int64)<nil>", "",
		" Mode:(*int32)<nil>}", "}", // This matches only an emptyDir's mode, since a file's is not its last field.
	)},
	{36, strings.NewReplacer(" SchedulingGroup:(*v1.PodSchedulingGroup)<nil>", " WorkloadRef:(*v1.WorkloadReference)<nil>")},
	{35, strings.NewReplacer(
		" WorkloadRef:(*v1.WorkloadReference)<nil>", "",
		" UserAnnotations:(map[string]string)<nil>", "",
	)},
	{34, strings.NewReplacer(
		" HostnameOverride:(*string)<nil>", "",
		" RestartPolicyRules:([]v1.ContainerRestartRule)<nil>", "",
		" FileKeyRef:(*v1.FileKeySelector)<nil>", "",
		" PodCertificate:(*v1.PodCertificateProjection)<nil>", "",
	)},
	{33, strings.NewReplacer(" StopSignal:(*v1.Signal)<nil>", "")},
	{32, strings.NewReplacer(
		" Resources:(*v1.ResourceRequirements)<nil>", "",
		" SELinuxChangePolicy:(*v1.PodSELinuxChangePolicy)<nil>", "",
	)},
}
