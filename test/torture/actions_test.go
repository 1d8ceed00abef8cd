package torture

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// An action is one thing that a user does. The API server may refuse it.
type action struct {
	text string
	do   func(*trial) error
}

// A user applies manifests, turning one knob at a time, deletes them, and meddles with what they make.
type user struct {
	dice    *rand.Rand
	toys    []manifest
	applied map[string]map[string]string // the knobs' settings, by manifest
}

// newUser plays with a few of the manifests, so that its actions bear on each other.
func newUser(d *rand.Rand) *user {
	u := &user{dice: d, applied: map[string]map[string]string{}}
	u.toys = append(u.toys, pick(d, workloads...))
	for _, i := range d.Perm(len(companions))[:3] {
		u.toys = append(u.toys, companions[i]...)
	}
	return u
}

func (u *user) next() action {
	for _, m := range u.toys {
		if m.lasting && u.applied[m.text] == nil {
			return u.apply(m)
		}
	}
	m := u.toys[0]
	if u.applied[m.text] != nil && u.dice.IntN(5) < 3 {
		m = pick(u.dice, u.toys...)
	}
	switch roll := u.dice.IntN(20); {
	case u.applied[m.text] == nil || roll < 14:
		return u.apply(m)
	case roll < 17 && !m.lasting:
		return u.remove(m)
	default:
		return u.meddle()
	}
}

func (u *user) apply(m manifest) action {
	names := slices.Sorted(maps.Keys(m.knobs))
	settings := u.applied[m.text]
	if settings == nil {
		settings = map[string]string{}
		for _, name := range names {
			settings[name] = m.knobs[name][0]
		}
		u.applied[m.text] = settings
	}
	if len(names) > 0 {
		name := pick(u.dice, names...)
		settings[name] = pick(u.dice, slices.DeleteFunc(slices.Clone(m.knobs[name]), func(s string) bool { return s == settings[name] })...)
	}
	text := m.with(settings)
	return action{fmt.Sprint("apply ", m, " ", settings), func(tr *trial) error {
		o, api := tr.parse(m, text)
		_, err := api.Apply(tr.t.Context(), o.GetName(), o, metav1.ApplyOptions{FieldManager: "user", Force: true})
		return err
	}}
}

func (u *user) remove(m manifest) action {
	text, policy := m.with(u.applied[m.text]), pick(u.dice, scene.Background, scene.Foreground, scene.Orphan)
	delete(u.applied, m.text)
	return action{fmt.Sprint("delete ", m, " ", policy), func(tr *trial) error {
		o, api := tr.parse(m, text)
		return api.Delete(tr.t.Context(), o.GetName(), metav1.DeleteOptions{PropagationPolicy: &policy})
	}}
}

func (tr *trial) parse(m manifest, text string) (*unstructured.Unstructured, dynamic.ResourceInterface) {
	o := &unstructured.Unstructured{}
	lab.Must(tr.t, yaml.Unmarshal([]byte("---\n"+tr.expand(text)), &o.Object))
	resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
	if m.global {
		return o, tr.Dynamic.Resource(resource)
	}
	return o, tr.Dynamic.Resource(resource).Namespace(tr.name)
}

func (u *user) meddle() action {
	nth := u.dice.IntN(100)
	toPod := func(verb string, do func(tr *trial, name string) error) action {
		return action{fmt.Sprint(verb, " pod ", nth), func(tr *trial) error {
			all := slices.SortedStableFunc(slices.Values(pods(tr.view(), living)), func(a, b *corev1.Pod) int { return cmp.Compare(traits(a), traits(b)) })
			if len(all) == 0 {
				return nil
			}
			return do(tr, all[nth%len(all)].Name)
		}}
	}
	return pick(u.dice,
		toPod("delete", func(tr *trial, name string) error {
			return tr.Client.CoreV1().Pods(tr.name).Delete(tr.t.Context(), name, metav1.DeleteOptions{})
		}),
		toPod("evict", (*trial).evict),
		toPod("relabel", func(tr *trial, name string) error {
			_, err := tr.Client.CoreV1().Pods(tr.name).Patch(tr.t.Context(), name, types.MergePatchType, []byte(`{"metadata":{"labels":{"app":"stray"}}}`), metav1.PatchOptions{})
			return err
		}),
		action{"delete the namespace's own objects", func(tr *trial) error {
			tr.lookup("configmaps", "kube-root-ca.crt").Delete(tr.t, scene.Background)
			tr.lookup("serviceaccounts", "default").Delete(tr.t, scene.Background)
			return nil
		}})
}

// traits are the same for a pod and its counterpart in the other cluster.
func traits(p *corev1.Pod) string {
	return fmt.Sprint(p.Labels["app"], p.Spec.Containers[0].Image, p.Spec.Hostname, p.Spec.NodeName, p.Status.Phase, len(p.OwnerReferences), p.GenerateName == "")
}

// evict asks once, where the client would wait out a budget's Retry-After ten times.
func (tr *trial) evict(name string) error {
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: tr.name}}
	return tr.Client.CoreV1().RESTClient().Post().Namespace(tr.name).Resource("pods").Name(name).SubResource("eviction").
		MaxRetries(0).Body(eviction).Do(tr.t.Context()).Error()
}
