package kubelet

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/internal/simulation/provider"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

// rootCA is taken to exist. Admission mounts it in every pod, and a test's API server often has no CA to publish.
const rootCA = "kube-root-ca.crt"

// lacks says, in the kubelet's words, what a pod names and the cluster does not have.
type lacks struct {
	// volume is about the first volume that cannot be mounted. It keeps all containers from starting.
	volume string
	// configuration is about each container's environment, by the container's name.
	configuration map[string]string
}

// needs reads what pods name. It reads live, since a pod must not fail for an object that the test made just before it.
type needs struct {
	secrets    *loop.Client[*corev1.Secret]
	configMaps *loop.Client[*corev1.ConfigMap]
	claims     *loop.Kind[*corev1.PersistentVolumeClaim]
	// assumed is set if every Secret and ConfigMap is taken to exist.
	assumed bool
}

// watchNeeds calls changed with the namespace of each Secret, ConfigMap or PVC that changes.
func watchNeeds(l *loop.Loop, changed func(namespace string)) needs {
	n := needs{
		secrets: loop.Connect(l, kinds.Secrets), configMaps: loop.Connect(l, kinds.ConfigMaps), claims: loop.Watch(l, kinds.PersistentVolumeClaims),
	}
	onArrival(loop.Watch(l, loop.Metadata(kinds.Secrets.API())), changed)
	onArrival(loop.Watch(l, loop.Metadata(kinds.ConfigMaps.API())), changed)
	onArrival(n.claims, changed)
	return n
}

func onArrival[T interface {
	loop.Object
	comparable
}](kind *loop.Kind[T], changed func(namespace string)) {
	kind.OnLaterChange(func(_, current T) {
		var none T
		if current != none {
			changed(current.GetNamespace())
		}
	})
}

type sourceKind string

const (
	secret    sourceKind = "Secret"
	configMap sourceKind = "ConfigMap"
)

// noun is how the kubelet spells the kind when the object is missing.
var noun = map[sourceKind]string{secret: "secret", configMap: "configmap"}

type source struct {
	kind sourceKind
	name string
}

// A reference is to a Secret or a ConfigMap, and to some of its keys.
type reference struct {
	source
	keys     []string
	optional *bool
}

// A reading is one pass's look at what a pod names. It reads each object once.
type reading struct {
	needs
	pass      *loop.Pass
	namespace string
	keys      map[source][]string // It has no entry for an object that has not been read, and nil for one that is missing.
	err       error
}

func (n needs) check(p *loop.Pass, pod *corev1.Pod) (lacks, error) {
	r := &reading{needs: n, pass: p, namespace: pod.Namespace, keys: map[source][]string{}}
	l := lacks{configuration: map[string]string{}}
	if !hasSandbox(pod) {
		l.volume = r.unmountable(pod)
	}
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		missing, key := r.firstMissing(environmentOf(&c))
		if key != "" {
			l.configuration[c.Name] = fmt.Sprintf("couldn't find key %s in %s %s/%s", key, missing.kind, pod.Namespace, missing.name)
		} else if missing != nil {
			l.configuration[c.Name] = fmt.Sprintf("%s %q not found", noun[missing.kind], missing.name)
		}
	}
	return l, r.err
}

func (r *reading) unmountable(pod *corev1.Pod) string {
	for _, v := range pod.Spec.Volumes {
		failed := fmt.Sprintf("MountVolume.SetUp failed for volume %q : ", v.Name)
		if name := provider.ClaimName(pod, &v); name != "" {
			if claim, exists := r.claims.Get(pod.Namespace, name); !exists || claim.Status.Phase != corev1.ClaimBound {
				return fmt.Sprintf("Unable to attach or mount volumes: the PVC %s/%s is missing or not bound", pod.Namespace, name)
			}
		}
		switch missing, key := r.firstMissing(contentsOf(&v)); {
		case missing == nil:
		case key == "":
			return failed + fmt.Sprintf("%s %q not found", noun[missing.kind], missing.name)
		case missing.kind == secret:
			return failed + "references non-existent secret key: " + key
		default:
			return failed + "configmap references non-existent config key: " + key
		}
	}
	return ""
}

// firstMissing returns the first object that is missing, or that lacks a key, and then that key.
func (r *reading) firstMissing(references []reference) (missing *source, key string) {
	for _, ref := range references {
		if r.assumed || ptr.Deref(ref.optional, false) || ref.source == (source{configMap, rootCA}) {
			continue
		}
		present := r.keysOf(ref.source)
		if present == nil {
			return &ref.source, ""
		}
		for _, key := range ref.keys {
			if !slices.Contains(present, key) {
				return &ref.source, key
			}
		}
	}
	return nil, ""
}

func (r *reading) keysOf(s source) []string {
	if keys, read := r.keys[s]; read || r.err != nil {
		return keys
	}
	key := loop.Key{Namespace: r.namespace, Name: s.name}
	var keys []string
	var err error
	if s.kind == secret {
		keys, err = liveKeys(r.pass, r.secrets, key, func(o *corev1.Secret) []string { return slices.Collect(maps.Keys(o.Data)) })
	} else {
		keys, err = liveKeys(r.pass, r.configMaps, key, func(o *corev1.ConfigMap) []string {
			return slices.AppendSeq(slices.Collect(maps.Keys(o.Data)), maps.Keys(o.BinaryData))
		})
	}
	r.keys[s], r.err = keys, err
	return keys
}

// liveKeys returns nil only if the object does not exist.
func liveKeys[T loop.Object](p *loop.Pass, client *loop.Client[T], key loop.Key, keysOf func(T) []string) ([]string, error) {
	object, found, err := client.Live(p, key)
	if err != nil {
		return nil, fmt.Errorf("reading the %s %s: %w", client.API().Kind, key.Name, err)
	}
	if !found {
		return nil, nil
	}
	return append([]string{}, keysOf(object)...), nil
}

func environmentOf(c *corev1.Container) (references []reference) {
	for _, from := range c.EnvFrom {
		if ref := from.SecretRef; ref != nil {
			references = append(references, reference{source{secret, ref.Name}, nil, ref.Optional})
		}
		if ref := from.ConfigMapRef; ref != nil {
			references = append(references, reference{source{configMap, ref.Name}, nil, ref.Optional})
		}
	}
	for _, variable := range c.Env {
		from := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{})
		if ref := from.SecretKeyRef; ref != nil {
			references = append(references, reference{source{secret, ref.Name}, []string{ref.Key}, ref.Optional})
		}
		if ref := from.ConfigMapKeyRef; ref != nil {
			references = append(references, reference{source{configMap, ref.Name}, []string{ref.Key}, ref.Optional})
		}
	}
	return references
}

func contentsOf(v *corev1.Volume) (references []reference) {
	add := func(kind sourceKind, name string, items []corev1.KeyToPath, optional *bool) {
		ref := reference{source: source{kind, name}, optional: optional}
		for _, item := range items {
			ref.keys = append(ref.keys, item.Key)
		}
		references = append(references, ref)
	}
	if s := v.Secret; s != nil {
		add(secret, s.SecretName, s.Items, s.Optional)
	}
	if c := v.ConfigMap; c != nil {
		add(configMap, c.Name, c.Items, c.Optional)
	}
	for _, projection := range ptr.Deref(v.Projected, corev1.ProjectedVolumeSource{}).Sources {
		if s := projection.Secret; s != nil {
			add(secret, s.Name, s.Items, s.Optional)
		}
		if c := projection.ConfigMap; c != nil {
			add(configMap, c.Name, c.Items, c.Optional)
		}
	}
	return references
}
