package torture

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/yaml"
)

// A manifest is a plain object, as YAML, and the values that a user may give its fields.
//
// Values are left out where a correct manager may choose, such as which of two claims gets a volume,
// and where they would start a timer that ends in the midst of a sequence.
type manifest struct {
	name     string
	text     string
	knobs    knobs
	fixed    knobs // The API server lets these be set only at creation.
	global   bool
	lasting  bool // It is applied first, and never deleted.
	follower bool // What becomes of it does not depend on the order of events, so it may be edited while the managers are busy.
}

// knobs holds values, as YAML, by the path of their field. The value null removes the field.
// A path that is followed by a space and a word takes a map of several fields that are valid only together.
type knobs map[string][]string

// settings holds one value for each of some knobs.
type settings map[string]string

const (
	absent = "null"
	// most is the largest value of a 32-bit field.
	most = "2147483647"
)

var switches = []string{absent, "false", "true"}

// longName is a name of n characters.
func longName(n int) string { return "app-" + strings.Repeat("x", n-len("app-")) }

func join(all ...knobs) knobs {
	joined := knobs{}
	for _, k := range all {
		maps.Copy(joined, k)
	}
	return joined
}

// under returns the knobs for an object that is the field at a path.
func (k knobs) under(path string) knobs {
	moved := knobs{}
	for name, values := range k {
		moved[path+"."+name] = values
	}
	return moved
}

func manifestNamed(name string) (manifest, error) {
	for _, m := range slices.Concat(workloads, slices.Concat(companions...)) {
		if m.name == name {
			return m, nil
		}
	}
	return manifest{}, fmt.Errorf("no manifest is named %q", name)
}

func parseYAML(text string) (value any, err error) {
	err = yaml.Unmarshal([]byte("---\n"+text), &value)
	return value, err
}

// pathStep matches one step of a path such as spec.ports[0].name or metadata.labels[example.com/tier].
var pathStep = regexp.MustCompile(`\[[^\]]*\]|[^.\[]+`)

// applyTo writes the settings into an object, outer fields first.
func (s settings) applyTo(object map[string]any, expand func(string) string) error {
	for _, knob := range slices.Sorted(maps.Keys(s)) {
		value, err := parseYAML(expand(s[knob]))
		if err != nil {
			return fmt.Errorf("reading the value of %s: %w", knob, err)
		}
		path, _, several := strings.Cut(knob, " ")
		steps := pathStep.FindAllString(path, -1)
		if !several {
			withField(object, steps, value)
			continue
		}
		fields, _ := value.(map[string]any)
		for field, inner := range fields {
			withField(object, append(slices.Clone(steps), field), inner)
		}
	}
	return nil
}

// withField sets or removes the field at a path, and makes the maps that lead to it.
func withField(tree any, path []string, value any) any {
	if len(path) == 0 {
		return value
	}
	step := strings.Trim(path[0], "[]")
	if list, ok := tree.([]any); ok {
		if i, err := strconv.Atoi(step); err == nil && i < len(list) {
			list[i] = withField(list[i], path[1:], value)
		}
		return list
	}
	fields, ok := tree.(map[string]any)
	if !ok {
		if value == nil {
			return nil
		}
		fields = map[string]any{}
	}
	fields[step] = withField(fields[step], path[1:], value)
	if fields[step] == nil {
		delete(fields, step)
	}
	return fields
}
