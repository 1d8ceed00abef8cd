package overlay

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

// The Go type lacks every field that is called new.
func TestChanges(t *testing.T) {
	for name, c := range map[string]struct{ stored, before, after, want string }{
		"a changed field":     {"{a: 1, new: 1}", "{a: 1}", "{a: 2}", "{a: 2, new: 1}"},
		"a removed field":     {"{a: 1, new: 1}", "{a: 1}", "{}", "{new: 1}"},
		"a nested field":      {"{s: {a: 1, new: 1}}", "{s: {a: 1}}", "{s: {a: 1, b: 2}}", "{s: {a: 1, b: 2, new: 1}}"},
		"a removed struct":    {"{s: {a: 1, new: 1}}", "{s: {a: 1}}", "{}", "{}"},
		"an omitted struct":   {"{s: {new: 1}}", "{}", "{s: {a: 1}}", "{s: {a: 1, new: 1}}"},
		"an unchanged zero":   {"{a: 1}", "{a: 1, b: 0}", "{a: 2, b: 0}", "{a: 2}"},
		"a new list":          {"{}", "{}", "{l: [1]}", "{l: [1]}"},
		"a list of scalars":   {"{l: [1, 2]}", "{l: [1, 2]}", "{l: [3, 1]}", "{l: [3, 1]}"},
		"an item that moves":  {"{l: [{a: 1, new: 1}, {a: 2, new: 2}]}", "{l: [{a: 1}, {a: 2}]}", "{l: [{a: 2}]}", "{l: [{a: 2, new: 2}]}"},
		"an edited item":      {"{l: [{a: 1, new: 1}]}", "{l: [{a: 1}]}", "{l: [{a: 2}]}", "{l: [{a: 2, new: 1}]}"},
		"equal items":         {"{l: [{new: 1}, {new: 2}]}", "{l: [{}, {}]}", "{l: [{}, {}, {}]}", "{l: [{new: 1}, {new: 2}, {}]}"},
		"another named item":  {"{l: [{name: a, new: 1}]}", "{l: [{name: a}]}", "{l: [{name: b}]}", "{l: [{name: b}]}"},
		"a named item, moved": {"{l: [{type: a, new: 1}]}", "{l: [{type: a}]}", "{l: [{type: b}, {type: a, s: 1}]}", "{l: [{type: b}, {type: a, s: 1, new: 1}]}"},
	} {
		parse := func(text string) (o Object) {
			if err := yaml.Unmarshal([]byte(text), &o); err != nil {
				t.Fatal(err)
			}
			return o
		}
		stored := parse(c.stored)
		got := Changes(stored, parse(c.before), parse(c.after))
		if diff := cmp.Diff(parse(c.want), got) + cmp.Diff(parse(c.stored), stored); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}
