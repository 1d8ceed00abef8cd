package garbagecollector

import (
	"bufio"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/loop"
)

// graph serves who owns whom, for Graphviz. With ?uid= it shows only those objects, their owners and their dependents.
type graph struct{ *collector }

func (g graph) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	objects := map[types.UID]object{}
	dependents := map[types.UID][]types.UID{}
	for _, k := range g.kinds.All() {
		for _, o := range k.List("") {
			objects[o.GetUID()] = object{o, k}
			for _, uid := range ownersOf(o) {
				dependents[uid] = append(dependents[uid], o.GetUID())
			}
		}
	}
	shown := map[types.UID]bool{}
	if asked := r.URL.Query()["uid"]; len(asked) > 0 {
		maps.Copy(shown, reach(asked, func(uid types.UID) []types.UID { return dependents[uid] }))
		maps.Copy(shown, reach(asked, func(uid types.UID) []types.UID { return ownersOf(objects[uid].Object) }))
	} else {
		for uid, o := range objects {
			shown[uid] = len(dependents[uid])+len(o.GetOwnerReferences()) > 0
		}
	}

	w.Header().Set("Content-Type", "text/vnd.graphviz")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	out := bufio.NewWriter(w)
	_, _ = fmt.Fprintln(out, "strict digraph owners {")
	for _, uid := range slices.Sorted(maps.Keys(shown)) {
		o, cached := objects[uid]
		if !shown[uid] || !cached {
			continue
		}
		label := fmt.Sprintf("%s\n%s\nuid=%s", o.kind.API().GroupKind(), loop.KeyOf(o), uid)
		if loop.Terminating(o) {
			label += "\nbeing deleted"
		}
		_, _ = fmt.Fprintf(out, "  %s [label=%s];\n", quote(uid), quote(label))
		for _, owner := range ownersOf(o) {
			_, _ = fmt.Fprintf(out, "  %s -> %s;\n", quote(uid), quote(owner))
		}
	}
	_, _ = fmt.Fprintln(out, "}")
	_ = out.Flush() // A caller that has left needs no answer.
}

func reach(from []string, next func(types.UID) []types.UID) map[types.UID]bool {
	var pending []types.UID
	for _, uid := range from {
		pending = append(pending, types.UID(uid))
	}
	reached := map[types.UID]bool{}
	for ; len(pending) > 0; pending = pending[1:] {
		if !reached[pending[0]] {
			reached[pending[0]] = true
			pending = append(pending, next(pending[0])...)
		}
	}
	return reached
}

var escapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", "")

// quote keeps a name or a UID, which can hold any text, from being read as DOT.
func quote[S ~string](text S) string { return `"` + escapes.Replace(string(text)) + `"` }
