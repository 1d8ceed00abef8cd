package daemonset

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

// withNodes starts the loop in a world of 60 nodes, once the faults have been set.
func withNodes(w *looptest.World) {
	w.Add(agent, revisionOne)
	for i := range 60 {
		w.Add(fmt.Sprintf(`{kind: Node, metadata: {name: n%02d}}`, i))
	}
	w.Start(loop.Spec{Setup: Setup})
}

func TestManyRefusedNodesHoldNoOtherBack(t *testing.T) {
	for name, refused := range map[string]func(node int) bool{
		"the first 20":   func(node int) bool { return node < 20 },
		"20 at each end": func(node int) bool { return node < 20 || node >= 40 },
		"every second":   func(node int) bool { return node%2 == 0 },
	} {
		t.Run(name, func(t *testing.T) {
			looptest.Test(t, func(w *looptest.World) {
				admitted := 0
				for i := range 60 {
					if refused(i) {
						w.Refuse(create.With("%s", pinnedTo(fmt.Sprintf("n%02d", i))))
					} else {
						admitted++
					}
				}
				withNodes(w)
				w.Advance(10 * time.Second)
				w.ExpectCount("pod/agent-*", admitted)

				w.Advance(5 * time.Minute)
				before := w.Count(create)
				w.Advance(time.Minute)
				if requests := w.Count(create) - before; requests > 4 {
					t.Errorf("the refused nodes cost %d requests in a minute, want one for each retry", requests)
				}

				w.Add(nodeA)
				w.Advance(6 * time.Second)
				w.ExpectCount("pod/agent-*", admitted+1)

				w.Heal()
				w.Advance(time.Minute)
				w.ExpectCount("pod/agent-*", 61)
				w.Discard()
			})
		})
	}
}

func TestRefusingEveryPodCostsOneRequestForEachPass(t *testing.T) {
	looptest.Test(t, func(w *looptest.World) {
		w.Refuse(create)
		withNodes(w)
		w.Advance(time.Minute)
		if requests := w.Count(create); requests > 10 {
			t.Errorf("%d pods were asked for in a minute", requests)
		}
		w.Discard()
	})
}

func TestAQuotaThatIsFullAgainEndsThePass(t *testing.T) {
	looptest.Test(t, func(w *looptest.World) {
		full := apierrors.NewForbidden(corev1.Resource("pods"), "agent", errors.New("exceeded quota: few"))
		w.Fail(create.Times(1), full)
		w.Delay(create.Times(1), time.Millisecond) // This one pod is admitted.
		w.Fail(create, full)
		withNodes(w)
		w.Advance(2 * time.Second)
		w.ExpectCount("pod/agent-*", 1)
		if requests := w.Count(create); requests > 10 {
			t.Errorf("%d pods were asked for", requests)
		}
		w.Discard()
	})
}

func TestAnUpdateGetsPastARefusedNode(t *testing.T) {
	revised := looptest.Create("controllerrevision/agent-*")
	imageThree := strings.NewReplacer("two", "three", `"2"`, `"3"`).Replace(imageTwo)
	surging := looptest.With(agent, imageTwo, `{spec: {updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}}}`)
	looptest.Run(t, loop.Spec{Setup: Setup}, []looptest.Row{{
		Name:   "its old pod may not be deleted",
		Before: func(w *looptest.World) { w.Refuse(looptest.Delete("pod/on-a")) },
		Given:  []string{looptest.With(agent, imageTwo), revisionOne, nodeA, nodeB, podOn("a"), podOn("b")},
		For:    time.Minute,
		Want: []looptest.Call{
			revised, looptest.Delete("pod/on-a").Failing(), looptest.Warning("daemonset/agent", "FailedDelete"),
			looptest.Delete("pod/on-b"), deleted, statuses,
		},
	}, {
		Name:   "its new pod may not be created under maxSurge",
		Before: func(w *looptest.World) { w.Refuse(create.With("%s", pinnedTo("a"))) },
		Given:  []string{surging, revisionOne, nodeA, nodeB, podOn("a"), podOn("b")},
		For:    time.Minute,
		Want: []looptest.Call{
			revised, create.Failing(), looptest.Warning("daemonset/agent", "FailedCreate"),
			create.With("%s", pinnedTo("b")), created, statuses,
		},
	}, {
		Name:   "but not beyond maxSurge, if its old pod has to stay beside the new one",
		Before: func(w *looptest.World) { w.Refuse(looptest.Delete("pod")) },
		Given:  []string{surging, revisionOne, nodeA, nodeB, podOn("a"), podOn("b")},
		Want:   []looptest.Call{revised, create.With("%s", pinnedTo("a")), created, statuses},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.Edit("pod/agent-*", `{status: {conditions: [{type: Ready, status: "True"}]}}`)
			},
			For:  time.Minute,
			Want: []looptest.Call{looptest.Delete("pod/on-a").Failing().AtLeast(1), looptest.Warning("daemonset/agent", "FailedDelete")},
		}, {
			Do:  func(w *looptest.World) { w.Edit("daemonset/agent", imageThree) },
			For: time.Minute,
			Want: []looptest.Call{
				revised, looptest.Delete("pod").Failing().AtLeast(1), looptest.Warning("daemonset/agent", "FailedDelete"), statuses,
			},
		}},
	}})
}

func TestATemplateIsRecordedWhileTheReleaseOfAPodIsRefused(t *testing.T) {
	looptest.Run(t, loop.Spec{Setup: Setup}, []looptest.Row{{
		Name:   "no pod is touched meanwhile",
		Before: func(w *looptest.World) { w.Refuse(looptest.Patch("pod/on-a")) },
		Given:  []string{looptest.With(agent, imageTwo), revisionOne, nodeA, podOn("a", `{metadata: {labels: {app: stray}}}`)},
		Want:   []looptest.Call{looptest.Patch("pod/on-a").Failing().AtLeast(1), looptest.Create("controllerrevision/agent-*")},
	}})
}
