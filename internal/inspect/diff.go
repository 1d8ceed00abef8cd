package inspect

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/minikcm/minikcm/internal/runtime/host"
)

// FieldDiff is one field that a write changes. The values are JSON, and missing where there is none or it is not known.
type FieldDiff struct {
	Path   string          `json:"path"`
	Before json.RawMessage `json:"before,omitempty"`
	After  json.RawMessage `json:"after,omitempty"`
}

func (d FieldDiff) String() string {
	if d.Before == nil {
		return fmt.Sprintf("%s: %s", d.Path, d.After)
	}
	return fmt.Sprintf("%s: %s -> %s", d.Path, d.Before, cmp.Or(string(d.After), "(removed)"))
}

// diffOf shows only the paths of a Secret, whose annotations can hold its content too.
func diffOf(w host.Write) (diffs []FieldDiff) {
	before, after := map[string]json.RawMessage{}, map[string]json.RawMessage{}
	flatten("", w.Before, before)
	flatten("", w.After, after)
	paths := maps.Clone(before)
	maps.Copy(paths, after)
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		d := FieldDiff{path, before[path], after[path]}
		if slices.Equal(d.Before, d.After) {
			continue
		}
		if w.Target.API.Group == "" && w.Target.API.Resource == "secrets" {
			d.Before, d.After = nil, json.RawMessage(`"(hidden)"`)
		}
		diffs = append(diffs, d)
	}
	return diffs
}

func flatten(path string, value json.RawMessage, into map[string]json.RawMessage) {
	var fields map[string]json.RawMessage
	var items []json.RawMessage
	switch {
	case len(value) == 0, path == "" && string(value) == "null": // A patch may have no fields.
	case value[0] == '{' && json.Unmarshal(value, &fields) == nil:
		for name, field := range fields {
			flatten(path+"."+name, field, into)
		}
	case value[0] == '[' && json.Unmarshal(value, &items) == nil && len(items) > 0:
		for i, item := range items {
			flatten(fmt.Sprintf("%s[%d]", path, i), item, into)
		}
	default:
		into[path] = value
	}
}
