package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/loop/meta"
)

// reportsOfOthers adds what others have said and a dry run cannot find out: the scheduler's and the kubelet's word on a pod,
// another controller's conditions, and the latest warning about an object in trouble, such as admission's answer to a create.
func (c *Cluster) reportsOfOthers(ctx context.Context, ref meta.Ref, known []Reason, awaitsWrite bool) []Reason {
	uid, reasons, err := c.readStatus(ctx, ref, known)
	if err != nil && !kube.Absent(err) {
		reasons = append(reasons, Reason{Text: fmt.Sprintf("cannot read its status: %v", err)})
	}
	said := slices.Concat(known, reasons)
	if !awaitsWrite && !slices.ContainsFunc(said, func(r Reason) bool { return r.Stuck || r.Advice != "" }) {
		return reasons
	}
	warning, err := c.latestWarning(ctx, ref, uid)
	if err != nil {
		return append(reasons, Reason{Text: fmt.Sprintf("cannot read its events: %v", err)})
	}
	if warning == nil || slices.ContainsFunc(said, func(r Reason) bool { return repeats(warning, r) }) {
		return reasons
	}
	text := fmt.Sprintf("the latest warning, %s: %s: %s", when(lastSeen(warning), c.Clock.Now()), warning.Reason, warning.Message)
	return append(reasons, Reason{Text: text})
}

func repeats(warning *corev1.Event, r Reason) bool {
	return strings.HasPrefix(r.Text, warning.Reason+": ") || strings.Contains(r.Text, strings.TrimPrefix(warning.Message, "Error creating: "))
}

// reported is the part of any object in which controllers commonly report.
type reported struct {
	Metadata struct {
		UID types.UID `json:"uid"`
	} `json:"metadata"`
	Status json.RawMessage `json:"status"`
}

// readStatus gets an object, unless it is a Secret. Its conditions count only if no loop has more to say about it.
func (c *Cluster) readStatus(ctx context.Context, ref meta.Ref, known []Reason) (types.UID, []Reason, error) {
	switch ref.API.GroupResource().String() {
	case "secrets", "nodes": // A kubelet's Events do not have the node's UID.
		return "", nil, nil
	case "pods":
		pod, err := kube.Exchange[corev1.Pod](ctx, c.reader, http.MethodGet, targetOf(ref), nil)
		if err != nil {
			return "", nil, err
		}
		return pod.UID, podReasons(pod), nil
	}
	object, err := kube.Exchange[reported](ctx, c.reader, http.MethodGet, targetOf(ref), nil)
	if err != nil {
		return "", nil, err
	}
	if len(known) > 0 {
		return object.Metadata.UID, nil, nil
	}
	return object.Metadata.UID, conditionReasons(object.Status), nil
}

// The types of condition whose meaning is the same in most APIs.
var (
	goodIfTrue = []string{"Accepted", "Available", "Established", "Healthy", "NamesAccepted", "Programmed", "Ready", "Synced"}
	badIfTrue  = []string{"ControllerResizeError", "Degraded", "Failed", "NodeResizeError", "ReplicaFailure", "Stalled"}
)

func conditionReasons(status json.RawMessage) (reasons []Reason) {
	var parsed struct {
		Conditions []struct{ Type, Status, Reason, Message string }
	}
	_ = json.Unmarshal(status, &parsed) // A custom resource's status may have any shape.
	for _, c := range parsed.Conditions {
		if slices.Contains(goodIfTrue, c.Type) && c.Status != "True" || slices.Contains(badIfTrue, c.Type) && c.Status == "True" {
			reasons = append(reasons, Reason{Text: sentence("its condition "+c.Type+" is "+c.Status, c.Reason, c.Message), Stuck: true})
		}
	}
	return reasons[:min(len(reasons), maxReasons)]
}

// sentence joins the parts that are not empty.
func sentence(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), ": ")
}

func lastSeen(e *corev1.Event) time.Time {
	if e.Series != nil {
		return e.Series.LastObservedTime.Time
	}
	return cmp.Or(e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time)
}

// latestWarning goes by the UID, if there is one, since Events outlive an earlier object of the same name.
func (c *Cluster) latestWarning(ctx context.Context, ref meta.Ref, uid types.UID) (latest *corev1.Event, err error) {
	about := fields.Set{"involvedObject.kind": ref.API.Kind, "involvedObject.name": ref.Name, "type": corev1.EventTypeWarning}
	selection := kube.Selection{API: kube.Events, Namespace: cmp.Or(ref.Namespace, metav1.NamespaceDefault), Fields: about.AsSelector().String()}
	_, err = c.reader.List(ctx, selection, 0, func(raw kube.Raw) error {
		event := &corev1.Event{}
		err := raw.Into(event)
		ofAnother := uid != "" && event.InvolvedObject.UID != "" && event.InvolvedObject.UID != uid
		if !ofAnother && !onlyTellsState(event) && (latest == nil || !lastSeen(event).Before(lastSeen(latest))) {
			latest = event
		}
		return err
	})
	return latest, err
}

// onlyTellsState reports whether a kubelet's warning says no more than the pod's status. Those follow, and would hide, the one with the cause.
func onlyTellsState(e *corev1.Event) bool {
	return e.InvolvedObject.Kind == "Pod" && (e.Reason == "BackOff" || e.Reason == "Failed" && strings.HasPrefix(e.Message, "Error: "))
}
