package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/internal/base/version"
	"github.com/minikcm/minikcm/internal/inspect/why"
	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/memserver"
	"github.com/minikcm/minikcm/internal/runtime/record"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
	"github.com/minikcm/minikcm/loop/meta"
)

// shortNames stands in for discovery when only a log is at hand.
var shortNames = map[string]string{
	"cj": "cronjob", "cm": "configmap", "crd": "customresourcedefinition", "csr": "certificatesigningrequest", "deploy": "deployment",
	"ds": "daemonset", "ep": "endpoints", "hpa": "horizontalpodautoscaler", "ing": "ingress", "netpol": "networkpolicy", "no": "node",
	"ns": "namespace", "pdb": "poddisruptionbudget", "po": "pod", "pv": "persistentvolume", "pvc": "persistentvolumeclaim",
	"quota": "resourcequota", "rc": "replicationcontroller", "rs": "replicaset", "sa": "serviceaccount", "sts": "statefulset", "svc": "service",
}

// spells reports whether what a person has typed can mean a kind as the record has it.
func spells(typed, kind string) bool {
	typedName, typedGroup, hasGroup := strings.Cut(strings.ToLower(typed), ".")
	name, group, _ := strings.Cut(kind, ".")
	plural, _ := apimeta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: name})
	return (!hasGroup || typedGroup == group) && (typedName == name || typedName == plural.Resource || shortNames[typedName] == name)
}

// Why reads the record in a log, with no help from a cluster.
func Why(log io.Reader, kind string, key loop.Key) (*History, error) {
	search := searchBySpelling(kind, key)
	if err := search.Read(log); err != nil {
		return nil, fmt.Errorf("reading the log: %w", err)
	}
	history := historyOf(Object{strings.ToLower(kind), key.Namespace, key.Name}, search)
	typedName, _, _ := strings.Cut(strings.ToLower(kind), ".")
	builtIn := shortNames[typedName] != "" || isCloudKind(kind) ||
		slices.ContainsFunc(memserver.BuiltIn(), func(t memserver.Type) bool { return spells(kind, record.KindOf(t.GroupKind())) })
	if !builtIn && !mentions(search) {
		history.note("No cluster was asked whether there is a kind %q. Spell a custom resource's kind out in full.", kind)
	}
	return history, nil
}

func searchBySpelling(kind string, key loop.Key) *why.Search {
	return &why.Search{Query: why.Query{Namespace: key.Namespace, Name: key.Name, Kind: func(k string) bool { return spells(kind, k) }}}
}

// mentions reports whether the record names the object at all.
func mentions(search *why.Search) bool { return len(search.Writes)+search.Caused > 0 }

// isCloudKind recognizes the kinds that the cloud loops put in the record. No API server has them.
func isCloudKind(typed string) bool {
	return spells(typed, "loadbalancer") || spells(typed, "cloudroute")
}

// Why reads the record in a log or, if that is nil, in the log of the pod that holds the Lease.
func (c *Cluster) Why(ctx context.Context, log io.Reader, lease loop.Key, kind string, key loop.Key) (*History, error) {
	api, err := c.resolve(kind)
	if err != nil {
		if log == nil && !isCloudKind(kind) {
			return nil, err
		}
		// The kind may be a cloud's, or have gone with its CRD.
		search := searchBySpelling(kind, key)
		readErr := c.readLog(ctx, log, lease, search)
		if readErr == nil && !mentions(search) && !isCloudKind(kind) {
			return nil, err
		}
		return historyOf(Object{strings.ToLower(kind), key.Namespace, key.Name}, search), readErr
	}
	ref := meta.Ref{API: api, Name: key.Name}
	if api.Namespaced {
		ref.Namespace = key.Namespace
	}
	spelt := record.KindOf(api.GroupKind())
	search := &why.Search{Query: why.Query{Namespace: ref.Namespace, Name: ref.Name, Kind: func(k string) bool { return k == spelt }}}
	live := c.liveMetadata(ctx, ref)
	if live != nil && loop.Terminating(live) {
		search.UID = live.UID
	}
	if err := c.readLog(ctx, log, lease, search); err != nil {
		return nil, err
	}
	history := historyOf(c.objectOf(ref), search)
	if live != nil && !loop.Terminating(live) {
		if len(search.Writes) > 0 && search.Writes[0].Object.UID != live.UID {
			history.note("The writes above were to an earlier object of that name.")
		}
		history.note("An object of that name exists, since %s, and is not being deleted.", clockTime(live.CreationTimestamp.Time))
	}
	return history, nil
}

// liveMetadata returns nil if the object is gone, or cannot be read.
func (c *Cluster) liveMetadata(ctx context.Context, ref meta.Ref) *metav1.PartialObjectMetadata {
	reply, err := c.reader.Do(ctx, kube.Request{Method: http.MethodGet, Target: targetOf(ref), Accept: kube.Metadata})
	if err != nil {
		return nil
	}
	object := &metav1.PartialObjectMetadata{}
	if raw, err := kube.Open(reply.Body); err != nil || raw.Into(object) != nil {
		return nil
	}
	return object
}

// readLog gives a search a log or, if that is nil, the leader's.
func (c *Cluster) readLog(ctx context.Context, log io.Reader, lease loop.Key, search *why.Search) error {
	if log == nil {
		return c.readLeadersLog(ctx, lease, search.Read)
	}
	if err := search.Read(log); err != nil {
		return fmt.Errorf("reading the log: %w", err)
	}
	return nil
}

// readLeadersLog reads the log of the container's previous run too, if it has been restarted.
func (c *Cluster) readLeadersLog(ctx context.Context, lease loop.Key, read func(io.Reader) error) error {
	leader, err := c.leadersPod(ctx, lease)
	if err != nil {
		return err
	}
	container := leader.Spec.Containers[0].Name
	if i := slices.IndexFunc(leader.Spec.Containers, isManager); i >= 0 {
		container = leader.Spec.Containers[i].Name
	}
	target := kube.Target{API: pod.Resource.API(), Namespace: leader.Namespace, Name: leader.Name, Subresource: "log"}
	request := func(previous bool) kube.Request {
		query := url.Values{"container": {container}, "previous": {strconv.FormatBool(previous)}}
		return kube.Request{Method: http.MethodGet, Target: target, Query: query, Accept: "*/*"}
	}
	if slices.ContainsFunc(leader.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.RestartCount > 0 }) {
		_ = c.reader.Stream(ctx, request(true), read) // The kubelet may have removed that log, and the answer says what time it covers.
	}
	if err := c.reader.Stream(ctx, request(false), read); err != nil {
		return fmt.Errorf("cannot read the log of the pod %s/%s: %w. Give it with --log FILE", leader.Namespace, leader.Name, err)
	}
	return nil
}

func isManager(c corev1.Container) bool {
	return c.Name == version.Manager || c.Name == version.CloudManager || c.Name == "minikcm"
}

const pipeAdvice = "journalctl -u minikcm | minikcm why KIND/NAME --log -"

// leadersPod goes by the holder's identity, which begins with its host name. That is a pod's own name, or that of a static pod's node.
func (c *Cluster) leadersPod(ctx context.Context, key loop.Key) (*corev1.Pod, error) {
	target := kube.Target{API: kube.Leases, Namespace: key.Namespace, Name: key.Name}
	lease, err := kube.Exchange[coordinationv1.Lease](ctx, c.reader, http.MethodGet, target, nil)
	if kube.Absent(err) || err == nil && ptr.Deref(lease.Spec.HolderIdentity, "") == "" {
		err = errors.New("nobody holds it")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot find the manager by the Lease %s: %w. Pipe its log in, as with: %s", key, err, pipeAdvice)
	}
	host, _, _ := strings.Cut(*lease.Spec.HolderIdentity, "_")
	for _, name := range []string{staticPodName(key, host), host} {
		found, err := kube.Exchange[corev1.Pod](ctx, c.reader, http.MethodGet, kube.Target{API: pod.Resource.API(), Namespace: key.Namespace, Name: name}, nil)
		if err == nil {
			return found, nil
		}
		if !kube.Absent(err) {
			return nil, fmt.Errorf("cannot look for the manager's pod: %w. Give its log with --log FILE", err)
		}
	}
	return nil, fmt.Errorf("the manager leads on %s, and has no pod in %s. There, pipe its log in: %s", host, key.Namespace, pipeAdvice)
}
