package protection

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/internal/kinds"
	"github.com/minikcm/minikcm/controllers/internal/pod"
	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/internal/timing"
	"github.com/minikcm/minikcm/loop"
)

type pvc = corev1.PersistentVolumeClaim

type claimGuard struct {
	guard[*pvc]
	pods  *pod.Kind
	users loop.Index[*pod.Pod, loop.Key]
	due   loop.Index[*pvc, string] // exposed or held, by namespace
}

// SetupClaims is the loop for PersistentVolumeClaims. Its keys are namespaces, so that one list of pods serves many claims.
func SetupClaims(l *loop.Loop) {
	g := &claimGuard{pods: loop.Watch(l, pod.Resource)}
	g.guard = guard[*pvc]{loop.Watch(l, kinds.PersistentVolumeClaims), "kubernetes.io/pvc-protection"}
	g.users = volume.PodsByClaim(g.pods)
	due := func(claim *pvc) []string {
		if g.exposed(claim) || g.holding(claim) {
			return []string{claim.Namespace}
		}
		return nil
	}
	g.due = loop.NewIndex(g.Kind, "protection/due", due)
	queue := loop.NewQueue(l, "pvcprotection", g.sync)
	reportUse(l, g.Kind, g.pods, g.users)
	g.OnChange(func(_, current *pvc) {
		if current != nil && due(current) != nil {
			queue.Add(current.Namespace)
		}
	})
	g.pods.OnLaterChange(func(old, current *pod.Pod) {
		if old == nil || current != nil && !shutDown(current) {
			return
		}
		if len(volume.Of(old)) > 0 && g.due.Count(old.Namespace) > 0 {
			queue.Add(old.Namespace)
		}
	})
}

func (g *claimGuard) sync(p *loop.Pass, namespace string) (errs error) {
	var unused []*pvc
	for _, claim := range g.due.Get(namespace) {
		if g.exposed(claim) {
			errs = errors.Join(errs, g.protect(p, claim))
		} else if !slices.ContainsFunc(g.users.Get(loop.KeyOf(claim)), func(user *pod.Pod) bool { return needs(user, claim) }) {
			unused = append(unused, claim)
		} else if p.Rehearsal() {
			g.explainUse(p, claim)
		}
	}
	if len(unused) == 0 {
		return errs
	}
	candidates := len(unused)
	err := g.pods.LiveEach(p, loop.Filter{Namespace: namespace}, func(user *pod.Pod) {
		unused = slices.DeleteFunc(unused, func(claim *pvc) bool { return needs(user, claim) })
	})
	if err != nil {
		return errors.Join(errs, err)
	}
	if len(unused) < candidates {
		p.WakeAfter(timing.Recheck)
	}
	return errors.Join(errs, loop.Parallel(unused, func(claim *pvc) error { return g.release(p, claim) }))
}

func (g *claimGuard) explainUse(p *loop.Pass, claim *pvc) {
	finding := loop.Finding{Text: "it is being deleted, and is protected while pods use it", Stuck: true, Advice: "delete those pods"}
	for _, user := range g.users.Get(loop.KeyOf(claim)) {
		if needs(user, claim) {
			finding.Causes = append(finding.Causes, g.pods.Ref(user))
		}
	}
	g.Explain(p, claim, finding)
}

// needs reports whether a pod keeps a claim from going. One that has no node yet will never start with a claim that is being deleted.
func needs(user *pod.Pod, claim *pvc) bool {
	if user.NodeName == "" || !volume.Uses(user, claim) {
		return false
	}
	// A pod that is deleted in the foreground waits for its ephemeral claims, so they must not wait for it.
	return !shutDown(user) || slices.ContainsFunc(volume.Of(user), func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim.Name
	})
}

// shutDown reports whether the kubelet has let go of a pod, which only finalizers now keep.
func shutDown(p *pod.Pod) bool {
	grace := p.GetDeletionGracePeriodSeconds()
	return grace != nil && *grace == 0
}
