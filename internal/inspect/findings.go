package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/internal/runtime/host"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/meta"
)

// identity is a Ref whatever its version.
type identity struct{ group, kind, namespace, name string }

func identityOf(ref meta.Ref) identity {
	return identity{ref.API.Group, ref.API.Kind, ref.Namespace, ref.Name}
}

func refOf(w host.Write) meta.Ref {
	return meta.Ref{API: w.Target.API, Namespace: w.Target.Namespace, Name: w.Target.Name}
}

// findings is a dry run's report, arranged by object for explain and status.
type findings struct {
	*host.Report
	notes map[identity][]host.Note
	// pending holds the writes to each object, and those that would create or adopt something for it.
	pending map[identity][]host.Write
}

// survey makes a dry run of one namespace or, for "", of all, with as much as the credentials can read.
func (c *Cluster) survey(ctx context.Context, namespace string) (*findings, error) {
	report, err := c.dryRun(ctx, host.Scope{Namespace: namespace, Lenient: true}, observers...)
	if err != nil {
		return nil, err
	}
	dropBlind(report)
	dropUnanswered(report)
	found := &findings{Report: report, notes: notesByObject(report), pending: map[identity][]host.Write{}}
	for _, w := range report.Writes {
		for _, id := range concerned(w) {
			found.pending[id] = append(found.pending[id], w)
		}
	}
	return found, nil
}

// concerned returns a write's target, and the controller that the write gives it.
func concerned(w host.Write) []identity {
	ids := []identity{identityOf(refOf(w))}
	var written metav1.PartialObjectMetadata
	if w.Method == http.MethodPut || json.Unmarshal(w.After, &written) != nil {
		return ids
	}
	if owner := metav1.GetControllerOf(&written); owner != nil {
		group, _, _ := strings.Cut(strings.TrimSuffix(owner.APIVersion, "v1"), "/")
		ids = append(ids, identity{group, owner.Kind, w.Target.Namespace, owner.Name})
	}
	return ids
}

// notesByObject puts each object's notes in order, and drops repeats. The stuck ones come first, and the deadlines last.
func notesByObject(found *host.Report) map[identity][]host.Note {
	notes := map[identity][]host.Note{}
	for _, note := range found.Notes {
		notes[identityOf(note.About)] = append(notes[identityOf(note.About)], note)
	}
	for id, own := range notes {
		slices.SortStableFunc(own, func(a, b host.Note) int {
			return cmp.Or(trueFirst(a.Stuck, b.Stuck), a.Due.Compare(b.Due), cmp.Compare(a.Loop, b.Loop))
		})
		seen := map[string]bool{}
		notes[id] = slices.DeleteFunc(own, func(n host.Note) bool {
			// A loop may say the same in an Event, which begins with a capital letter.
			text := strings.ToLower(n.Text)
			repeat := seen[text]
			seen[text] = true
			return repeat
		})
	}
	return notes
}

// misledWithout names, by resource, the loops that would say something false if they took it for empty.
var misledWithout = map[string][]string{
	"controllerrevisions.apps":      {"daemonset", "statefulset"},
	"jobs.batch":                    {"cronjob"},
	"leases.coordination.k8s.io":    {"node-lifecycle"},
	"nodes":                         {"daemonset", "pod-garbage-collector"},
	"persistentvolumeclaims":        {"persistentvolume-binder", "statefulset", volumesObserver},
	"persistentvolumes":             {"persistentvolume-binder"},
	"replicasets.apps":              {"deployment", "disruption"},
	"storageclasses.storage.k8s.io": {"persistentvolume-binder"},
	"pods": {
		"daemonset", "disruption", "endpoints", "endpointslice", "horizontal-pod-autoscaler", "job",
		"replicaset", "replicationcontroller", "statefulset",
	},
}

// dropBlind takes out what loops have concluded from a kind that could not be listed, such as that a pod's node is gone.
func dropBlind(report *host.Report) {
	var blind []string
	for resource := range report.Unreadable {
		blind = append(blind, misledWithout[resource.String()]...)
	}
	isBlind := func(name string) bool { return slices.Contains(blind, strings.TrimSuffix(name, "-controller")) }
	report.Notes = slices.DeleteFunc(report.Notes, func(n host.Note) bool { return isBlind(n.Loop) })
	if len(report.Unreadable) > 0 { // Any loop may want to create what it could not see.
		report.Writes = nil
	}
}

// dropUnanswered takes out what a loop would report about an object for which one of its reads has failed.
// The manager has other credentials, and would not have met that failure.
func dropUnanswered(report *host.Report) {
	type pass struct{ loop, key string }
	failed := map[pass]bool{}
	for _, failure := range report.Failures {
		if failure.Unanswered {
			failed[pass{failure.Loop, failure.Key}] = true
		}
	}
	report.Writes = slices.DeleteFunc(report.Writes, func(w host.Write) bool {
		return w.Target.Subresource == "status" && failed[pass{w.Loop, keyOf(refOf(w))}]
	})
	report.Notes = slices.DeleteFunc(report.Notes, func(n host.Note) bool { return n.Warning != "" && failed[pass{n.Loop, keyOf(n.About)}] })
}

func keyOf(ref meta.Ref) string { return loop.Key{Namespace: ref.Namespace, Name: ref.Name}.String() }

// unanswered words the reads that have failed in the passes of some keys.
func unanswered(report *host.Report, wanted func(key string) bool) (lines []string) {
	for _, failure := range report.Failures {
		if failure.Unanswered && wanted(failure.Key) {
			first, _, _ := strings.Cut(failure.Err.Error(), "\n")
			lines = append(lines, fmt.Sprintf("%s, at %s: %s", failure.Loop, failure.Key, first))
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

func (f *findings) isStuck(id identity) bool { return len(f.notes[id]) > 0 && f.notes[id][0].Stuck }
