// Package overlay carries an edit of a Go value over to the JSON that the value was decoded from, which may hold more.
package overlay

import (
	"encoding/json"
	"maps"
	"reflect"
)

// Object is a decoded JSON object.
type Object = map[string]any

// Changes returns stored with the changes that turn before into after. Before is what a Go type kept of stored.
// What only stored has is kept, unless the edit removes the object or list item that holds it. No argument is changed.
func Changes(stored, before, after Object) Object {
	result := maps.Clone(stored)
	for name := range before {
		if _, kept := after[name]; !kept {
			delete(result, name)
		}
	}
	for name, value := range after {
		if old, existed := before[name]; !existed || !reflect.DeepEqual(old, value) {
			result[name] = changeValue(stored[name], old, value)
		}
	}
	return result
}

func changeValue(stored, before, after any) any {
	switch after := after.(type) {
	case Object:
		if stored, ok := stored.(Object); ok {
			before, _ := before.(Object)
			return Changes(stored, before, after)
		}
	case []any:
		stored, _ := stored.([]any)
		if before, _ := before.([]any); len(before) == len(stored) {
			return changeList(stored, before, after)
		}
	}
	return after
}

// changeList finds out which item of before each item of after is: one that is equal, one of the same name,
// or, if the items have no names and none was added or removed, the one in its place.
func changeList(stored, before, after []any) []any {
	origins, taken := map[int]int{}, map[int]bool{}
	for _, identify := range []func(item any) string{contentOf, nameOf} {
		free := map[string][]int{}
		for i, item := range before {
			if id := identify(item); id != "" && !taken[i] {
				free[id] = append(free[id], i)
			}
		}
		for i, item := range after {
			_, matched := origins[i]
			if id := identify(item); !matched && len(free[id]) > 0 {
				origins[i], taken[free[id][0]] = free[id][0], true
				free[id] = free[id][1:]
			}
		}
	}
	result := make([]any, len(after))
	for i, item := range after {
		origin, matched := origins[i]
		if !matched && len(after) == len(before) && !taken[i] && nameOf(item) == "" {
			origin, matched = i, true
		}
		result[i] = item
		if matched {
			result[i] = changeValue(stored[origin], before[origin], item)
		}
	}
	return result
}

func contentOf(item any) string {
	content, _ := json.Marshal(item) // It was decoded from JSON.
	return string(content)
}

// nameOf returns the field by which Kubernetes' lists usually tell their items apart.
func nameOf(item any) string {
	fields, _ := item.(Object)
	for _, key := range []string{"uid", "name", "type"} {
		if name, _ := fields[key].(string); name != "" {
			return key + "=" + name
		}
	}
	return ""
}
