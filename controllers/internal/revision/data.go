package revision

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// patch is the shape of a revision's data, which kubectl applies to the owner to undo a rollout.
type patch[T any] struct {
	Spec struct {
		Template T `json:"template"`
	} `json:"spec"`
}

// omitsNullTimestamps is the minor version of the first release that leaves "creationTimestamp":null out of a template.
const omitsNullTimestamps = 34

// encode gives the very bytes that upstream would, since that is how upstream recognises a revision. The map sorts the keys.
func encode(template *corev1.PodTemplateSpec, before134 bool) ([]byte, error) {
	var data patch[map[string]any]
	plain, err := json.Marshal(template)
	if err == nil {
		err = kjson.Unmarshal(plain, &data.Spec.Template)
	}
	if err != nil {
		return nil, fmt.Errorf("encoding the template: %w", err)
	}
	if before134 {
		spellOutTimestamps(data.Spec.Template)
	}
	data.Spec.Template["$patch"] = "replace"
	return json.Marshal(data)
}

// spellOutTimestamps gives the metadata of the pod, and of its ephemeral claims, the null that releases before 1.34 write.
func spellOutTimestamps(node any) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			spellOutTimestamps(item)
		}
	case map[string]any:
		if meta, ok := node["metadata"].(map[string]any); ok && meta["creationTimestamp"] == nil {
			meta["creationTimestamp"] = nil
		}
		for _, value := range node {
			spellOutTimestamps(value)
		}
	}
}

// Template returns the template that a revision holds.
func Template(r *Revision) (*corev1.PodTemplateSpec, error) {
	var data patch[*corev1.PodTemplateSpec]
	if err := kjson.Unmarshal(r.Data.Raw, &data); err != nil {
		return nil, fmt.Errorf("ControllerRevision %s, whose data does not parse: %w", r.Name, err)
	}
	if data.Spec.Template == nil || len(data.Spec.Template.Spec.Containers) == 0 {
		return nil, fmt.Errorf("ControllerRevision %s, whose data holds no pod template", r.Name)
	}
	return data.Spec.Template, nil
}

// meaning is the same for all spellings of one template in one namespace.
type meaning struct {
	namespace string
	digest    [sha256.Size]byte
}

// meaningOf takes nil for a template that does not parse. It goes by protobuf,
// in which null, empty and absent are one, and maps are sorted.
func meaningOf(namespace string, template *corev1.PodTemplateSpec) meaning {
	if template == nil {
		return meaning{namespace: namespace}
	}
	encoding, _ := template.Marshal() // API types always encode
	return meaning{namespace, sha256.Sum256(encoding)}
}
