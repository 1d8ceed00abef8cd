package looptest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// An objectName has its kind in lower case. Its namespace is empty for a cluster-scoped object, and for a list of all namespaces.
type objectName struct{ kind, namespace, name string }

func (n objectName) String() string {
	text := strings.TrimSuffix(n.kind+"/"+n.name, "/")
	if n.namespace != "" && n.namespace != metav1.NamespaceDefault {
		text += " -n " + n.namespace
	}
	return text
}

// A reference is an objectName whose parts may have wildcards.
type reference objectName

// parseReference reads "KIND/NAME -n NAMESPACE". Without a name, it stands for any.
func parseReference(text string) reference {
	object, namespace, _ := strings.Cut(text, " -n ")
	kind, name, _ := strings.Cut(object, "/")
	if strings.Contains(name, "/") {
		panic(fmt.Sprintf(`looptest: write the reference %q as "KIND/NAME -n NAMESPACE"`, text))
	}
	return reference{strings.ToLower(kind), cmp.Or(namespace, metav1.NamespaceDefault), cmp.Or(name, "*")}
}

func (r reference) matches(n objectName) bool {
	return matchText(r.kind, n.kind) && matchText(r.name, n.name) && (n.namespace == "" || matchText(r.namespace, n.namespace))
}

// matchText takes each * of the pattern for any text.
func matchText(pattern, text string) bool {
	literal, laterPattern, hasWildcard := strings.Cut(pattern, "*")
	laterText, hasPrefix := strings.CutPrefix(text, literal)
	if !hasWildcard || !hasPrefix {
		return pattern == text
	}
	for i := range len(laterText) + 1 {
		if matchText(laterPattern, laterText[i:]) {
			return true
		}
	}
	return false
}

// compare returns a sentence for each of the wanted fields that an object lacks.
func (w *World) compare(fields string, object map[string]any) []string {
	w.tester.Helper()
	// Both go through JSON, so that their numbers are of one type.
	var want, got any
	w.must(json.Unmarshal(w.toJSON(fields), &want))
	w.must(json.Unmarshal([]byte(show(object)), &got))
	return differences("", want, got)
}

func differences(path string, want, got any) (found []string) {
	switch want := want.(type) {
	case map[string]any:
		fields, isMap := got.(map[string]any)
		if !isMap && got != nil {
			break
		}
		for _, name := range slices.Sorted(maps.Keys(want)) {
			found = append(found, differences(path+"."+name, want[name], fields[name])...)
		}
		return found
	case []any:
		items, _ := got.([]any)
		if len(items) == len(want) && (got == nil || items != nil) {
			return listDifferences(path, want, items)
		}
	case string:
		if text, isText := got.(string); isText && matchText(want, text) || want == "" && got == nil {
			return nil
		}
	default:
		// The API leaves out most fields that are 0 or false.
		if want == got || got == nil && reflect.ValueOf(want).IsZero() {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s is %s, want %s", path, show(got), show(want))}
}

// listDifferences compares two lists of the same length, in any order.
func listDifferences(path string, want, got []any) (found []string) {
	paired := pair(len(want), len(got), func(i, j int) bool { return len(differences("", want[i], got[j])) == 0 })
	var spare []any
	for j, item := range got {
		if !slices.Contains(paired, j) {
			spare = append(spare, item)
		}
	}
	for i, j := range paired {
		if j < 0 {
			found = append(found, differences(fmt.Sprintf("%s[%d]", path, i), want[i], spare[0])...)
			spare = spare[1:]
		}
	}
	return found
}

// pair gives as many of the wanted items as it can a partner of their own, and -1 to the others.
// An item gives up its partner if it can take another, so a loose expectation never takes what only a strict one could match.
func pair(wanted, offered int, fits func(want, offer int) bool) []int {
	partnerOf, takenBy := slices.Repeat([]int{-1}, wanted), slices.Repeat([]int{-1}, offered)
	var place func(want int, tried []bool) bool
	place = func(want int, tried []bool) bool {
		for _, displace := range []bool{false, true} {
			for offer := range offered {
				if tried[offer] || (takenBy[offer] >= 0) != displace || !fits(want, offer) {
					continue
				}
				tried[offer] = true
				if !displace || place(takenBy[offer], tried) {
					partnerOf[want], takenBy[offer] = offer, want
					return true
				}
			}
		}
		return false
	}
	for want := range wanted {
		place(want, make([]bool, offered))
	}
	return partnerOf
}

func show(value any) string {
	if value == nil {
		return "absent"
	}
	encoded, _ := json.Marshal(value) // It cannot fail, because the value has come from JSON.
	return string(encoded)
}
