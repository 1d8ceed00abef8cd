package attachdetach

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// A host is one node of a simulated cluster with a single disk.
type host struct {
	diskOnNode
	ready, outOfService bool
	lateCreate          bool      // a create got no answer, and is yet to land
	lastNeeded          time.Time // kept apart from the memo, which a restart wipes
}

func (h *host) refresh(now time.Time) {
	h.node = &corev1.Node{}
	h.node.Annotations = map[string]string{"volumes.kubernetes.io/controller-managed-attach-detach": "true"}
	if h.ready {
		h.node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	}
	if h.outOfService {
		h.node.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeOutOfService}}
	}
	if len(h.pods) > 0 {
		h.lastNeeded = now
	}
	h.updateTimers(now)
}

// actAsAttacher lets a late create land, or carries out what the attachment asks for.
func (h *host) actAsAttacher() {
	switch {
	case h.lateCreate:
		h.attachment, h.lateCreate = &storagev1.VolumeAttachment{}, false
	case h.attachment == nil:
	case h.attachment.DeletionTimestamp != nil:
		h.attachment = nil
	default:
		h.attachment.Status.Attached = true
	}
}

func (h *host) disturb(random *rand.Rand) {
	switch random.IntN(9) {
	case 0:
		h.pods = []*pod.Pod{{}}
	case 1:
		h.pods = nil
	case 2:
		h.mounted = len(h.pods) > 0
	case 3:
		h.ready = !h.ready
	case 4:
		h.outOfService = random.IntN(4) == 0
	case 5:
		h.idleSince = time.Time{}
	default:
		h.actAsAttacher()
	}
}

func (h *host) take(next step, replyLost bool, now time.Time) {
	switch {
	case next == attach && replyLost:
		h.lateCreate, h.uncertainUntil = true, now.Add(requestLifetime)
	case next == attach:
		h.attachment, h.lateCreate = &storagev1.VolumeAttachment{}, false
	case next == markAttached || next == unmarkAttached:
		h.inVolumesAttached = next == markAttached
	case next == detach || next == forceDetach:
		h.inVolumesAttached = false
		if h.attachment != nil {
			h.attachment.DeletionTimestamp = &metav1.Time{}
		}
	}
}

func TestInvariantsHoldWhateverHappens(t *testing.T) {
	seen := map[step]bool{}
	for seed := range uint64(400) {
		random, now := rand.New(rand.NewPCG(seed, 0)), time.Unix(1e9, 0)
		config, exclusive := Config{NoForceDetach: seed%3 == 0}, seed%4 != 0
		hosts := []*host{{ready: true}, {ready: true}, {ready: true}}
		pass := func(faults bool) {
			var states []*diskOnNode
			for _, h := range hosts {
				h.lateCreate = h.lateCreate && now.Before(h.uncertainUntil)
				h.refresh(now)
				states = append(states, &h.diskOnNode)
			}
			attachments := 0
			for i, next := range config.plan(states, exclusive, now) {
				h := hosts[i]
				overdue := !h.ready && !config.NoForceDetach && now.Sub(h.lastNeeded) >= unmountTimeout
				if (next == detach || next == forceDetach) && (len(h.pods) > 0 || h.mounted && !h.outOfService && !overdue) {
					t.Fatalf("seed %d: a disk in use was detached from %+v", seed, h)
				}
				if next == markAttached && !h.attachment.Status.Attached {
					t.Fatalf("seed %d: a disk was reported before it was attached", seed)
				}
				seen[next] = true
				h.take(next, faults && random.IntN(4) == 0, now)
				if h.attachment != nil || h.lateCreate {
					attachments++
				}
			}
			if exclusive && attachments > 1 {
				t.Fatalf("seed %d: a single-writer disk has %d attachments", seed, attachments)
			}
		}
		for range 150 {
			random.Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
			hosts[random.IntN(len(hosts))].disturb(random)
			pass(true)
			now = now.Add(time.Duration(random.IntN(45)) * time.Second)
		}

		// Once the kubelets and the attacher have caught up, the disk is where it is needed and nowhere else.
		for range 8 {
			for _, h := range hosts {
				h.mounted = len(h.pods) > 0
				h.actAsAttacher()
			}
			pass(false)
			now = now.Add(requestLifetime)
		}
		needed := slices.ContainsFunc(hosts, func(h *host) bool { return len(h.pods) > 0 })
		served := slices.ContainsFunc(hosts, func(h *host) bool { return h.inVolumesAttached })
		amiss := slices.ContainsFunc(hosts, func(h *host) bool {
			return len(h.pods) == 0 && h.mayBeAttached(now) || len(h.pods) > 0 && !exclusive && !h.inVolumesAttached
		})
		if needed != served || amiss {
			t.Fatalf("seed %d: it settled on %+v, %+v and %+v", seed, hosts[0], hosts[1], hosts[2])
		}
	}
	for _, next := range []step{attach, awaitAttacher, awaitOtherNode, markAttached, detach, forceDetach} {
		if !seen[next] {
			t.Errorf("no run took step %d", next)
		}
	}
}

func TestAMountedDiskLeavesAFailedNodeOnTime(t *testing.T) {
	start := time.Unix(1e9, 0)
	h := &host{diskOnNode: diskOnNode{attachment: &storagev1.VolumeAttachment{}, mounted: true}}
	h.refresh(start)
	due := h.deadline(start)
	for _, n := range []*corev1.Node{h.node, nil} {
		h.node = n
		before, at := Config{}.stepWhereUnneeded(&h.diskOnNode, due.Add(-time.Second)), Config{}.stepWhereUnneeded(&h.diskOnNode, due)
		if due.Sub(start) != 6*time.Minute || before != leave || at != forceDetach {
			t.Errorf("due after %v, with step %d before and %d then", due.Sub(start), before, at)
		}
	}
}

func TestNamedDisk(t *testing.T) {
	for name, want := range map[corev1.UniqueVolumeName][]disk{
		"kubernetes.io/csi/a.example^b/c^d": {{"a.example", "b/c^d"}},
		"kubernetes.io/csi/a.example":       nil,
		"kubernetes.io/iscsi/a^b":           {{"", "kubernetes.io/iscsi/a^b"}},
		"kubernetes.io/nfs/a^b":             nil,
	} {
		if got := namedDisk(name); !slices.Equal(got, want) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
