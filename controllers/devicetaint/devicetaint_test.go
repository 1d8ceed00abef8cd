package devicetaint

import (
	"fmt"
	"strings"
	"testing"
	"time"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/gates"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

const (
	user = `{kind: Pod, metadata: {name: web}, spec: {nodeName: worker, resourceClaims: [{name: card, resourceClaimName: gpu}]}}`
	// broken was added at the epoch.
	broken    = `{key: broken, value: badly, effect: NoExecute, timeAdded: "2000-01-01T00:00:00Z"}`
	ruleRef   = "devicetaintrule/drain"
	drain     = `{kind: DeviceTaintRule, metadata: {name: drain}, spec: {deviceSelector: {driver: gpu.example}, taint: ` + broken + `}}`
	forMinute = `{key: broken, operator: Exists, tolerationSeconds: 60}`
)

func claimWith(tolerations string, patches ...string) string {
	return looptest.With(`{kind: ResourceClaim, metadata: {name: gpu}, status: {reservedFor: [{resource: pods, name: web, uid: pod-web}],
		allocation: {devices: {results: [{request: card, driver: gpu.example, pool: rack, device: a, tolerations: [`+tolerations+`]}]}}}}`, patches...)
}

func sliceOf(name string, generation int, devices string) string {
	return fmt.Sprintf(`{kind: ResourceSlice, metadata: {name: %s},
		spec: {driver: gpu.example, pool: {name: rack, generation: %d}, devices: [%s]}}`, name, generation, devices)
}

func reports(reason, message string) looptest.Call {
	return looptest.UpdateStatus(ruleRef).With(`{status: {conditions: [{type: EvictionInProgress, reason: %s, message: %q}]}}`, reason, message)
}

var (
	tainted = sliceOf("first", 1, `{name: a, taints: [`+broken+`]}, {name: b}`)
	told    = looptest.Event("pod/web", "DeviceTaintManagerEviction")
	evicted = []looptest.Call{
		looptest.PatchStatus("pod/web").With(`{status: {conditions: [{type: DisruptionTarget, reason: DeletionByDeviceTaintManager}]}}`),
		looptest.Delete("pod/web"), told,
	}
)

func TestEviction(t *testing.T) {
	const (
		generated = `{spec: {resourceClaims: [{name: card, resourceClaimName: null, resourceClaimTemplateName: gpu}]},
			status: {resourceClaimStatuses: [{name: card, resourceClaimName: gpu}]}}`
		extended   = `{spec: {resourceClaims: null}, status: {extendedResourceClaimStatus: {resourceClaimName: gpu}}}`
		ownedByWeb = `{metadata: {ownerReferences: [{apiVersion: v1, kind: Pod, name: web, uid: pod-web, controller: true}]}}`
		forGroup   = `{status: {reservedFor: [{$patch: replace}, {apiGroup: scheduling.k8s.io, resource: podgroups, name: gang, uid: g}]}}`
	)
	looptest.Run(t, loop.Spec{Setup: Config{}.Setup}, []looptest.Row{{
		Name:  "a new taint in a slice evicts its device's pod",
		Given: []string{user, claimWith(""), sliceOf("first", 1, `{name: a}, {name: b, taints: [`+broken+`]}`)},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.Edit("resourceslice/first", `{spec: {devices: [{name: a, taints: [`+broken+`]}]}}`)
			}, Want: evicted,
		}},
	}, {
		Name:  "a toleration counts from timeAdded, whoever leads",
		Given: []string{user, claimWith(forMinute), tainted},
		For:   30 * time.Second,
		Check: func(w *looptest.World) {
			w.ExpectFindings("pod/web", "the taint broken of its device gpu.example/rack/a will evict it")
		},
		Then: []looptest.Step{{Do: (*looptest.World).Restart, For: 30 * time.Second}, {For: 2 * time.Second, Want: evicted}},
	}, {
		Name:  "a taint that is dated in the future evicts only then",
		Given: []string{user, claimWith(""), strings.Replace(tainted, "00:00:00Z", "00:01:00Z", 1)},
		For:   59 * time.Second,
		Then:  []looptest.Step{{For: 2 * time.Second, Want: evicted}},
	}, {
		Name:  "a newer generation of the pool cancels the eviction",
		Given: []string{user, claimWith(forMinute), tainted},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) { w.Add(sliceOf("second", 2, `{name: a}`)) }, For: 2 * time.Minute,
			Want: []looptest.Call{told.With(`{message: "Cancelling*"}`)},
		}},
	}, {
		Name:  "a taint whose removal the cache has missed evicts nothing",
		Given: []string{user, claimWith(forMinute), tainted},
		Then: []looptest.Step{{For: 2 * time.Minute, Do: func(w *looptest.World) {
			w.HoldWatch("resourceslice")
			w.Remove("resourceslice/first")
		}}},
	}, {
		Name:  "a claim that is reserved for another pod of that name evicts nothing",
		Given: []string{looptest.With(user, `{metadata: {uid: other}}`), claimWith(""), tainted},
	}, {
		Name:  "a pod without a node stays",
		Given: []string{looptest.With(user, `{spec: {nodeName: null}}`), claimWith(""), tainted},
	}, {
		Name:  "a generated claim counts only if the pod controls it",
		Given: []string{looptest.With(user, generated), claimWith(""), tainted},
		Then:  []looptest.Step{{Do: func(w *looptest.World) { w.Edit("resourceclaim/gpu", ownedByWeb) }, Want: evicted}},
	}, {
		Name:  "the claim behind an extended resource counts",
		Given: []string{looptest.With(user, extended), claimWith("", ownedByWeb), tainted},
		Want:  evicted,
	}, {
		Name:  "the member of a group that holds the claim is evicted",
		Given: []string{looptest.With(user, `{spec: {schedulingGroup: {podGroupName: gang}}}`), claimWith("", forGroup), tainted},
		Want:  evicted,
	}, {
		Name:  "rules do nothing if their gate is turned off",
		Loops: []loop.Spec{{Setup: Config{Gates: gates.Settings{gates.DRADeviceTaintRules: false}}.Setup}},
		Given: []string{user, claimWith(""), drain},
	}})
}

func TestRuleStatus(t *testing.T) {
	withEffect := func(effect string) string { return looptest.With(drain, `{spec: {taint: {effect: `+effect+`}}}`) }
	looptest.Run(t, loop.Spec{Setup: Config{}.Setup}, []looptest.Row{{
		Name:  "a rule reports its progress, and a new leader keeps the count",
		Given: []string{user, claimWith(forMinute), drain},
		For:   time.Minute,
		Want:  []looptest.Call{reports("PodsPendingEviction", "*1 pod in 1 namespace*")},
		Check: func(w *looptest.World) { w.ExpectFindings(ruleRef, "The rule has yet to evict*") },
		Then: []looptest.Step{
			{For: 15 * time.Second, Want: append([]looptest.Call{reports("Completed", "*evicted 1 pod*")}, evicted...)},
			{Do: (*looptest.World).Restart, For: time.Minute},
		},
	}, {
		Name:  "a status is written at most every ten seconds",
		Given: []string{user, drain},
		Want:  []looptest.Call{reports("NotStarted", "*")},
		Then: []looptest.Step{
			{Do: func(w *looptest.World) { w.Add(claimWith(forMinute)) }, For: 8 * time.Second},
			{For: 3 * time.Second, Want: []looptest.Call{reports("PodsPendingEviction", "*")}},
		},
	}, {
		Name: "another manager's wording is kept",
		Given: []string{user, claimWith(forMinute), looptest.With(drain,
			`{status: {conditions: [{type: EvictionInProgress, status: "True", reason: PodsPendingEviction, observedGeneration: 1, message: 1 to go}]}}`)},
	}, {
		Name:  "a rule without a selector selects nothing",
		Given: []string{user, claimWith(""), looptest.With(drain, `{spec: {deviceSelector: null}}`)},
		Want:  []looptest.Call{reports("NotStarted", "*")},
	}, {
		Name:  "the effect None is a dry run, which is worked out once",
		Given: []string{user, claimWith(""), withEffect("None"), sliceOf("old", 1, `{name: z}`), sliceOf("new", 2, `{name: a}, {name: b}`)},
		Want:  []looptest.Call{reports("NoEffect", "*2 published devices*1 pod in 1 namespace*")},
		Then:  []looptest.Step{{Do: func(w *looptest.World) { w.Remove("pod/web") }, For: time.Minute}},
	}, {
		Name:  "an effect that is not known evicts nothing",
		Given: []string{user, claimWith(""), withEffect("Explode")},
		Want:  []looptest.Call{reports("OtherEffect", "*")},
	}})
}

func TestTolerationEnds(t *testing.T) {
	added := metav1.NewTime(looptest.Epoch)
	taint := resourcev1.DeviceTaint{Key: "k", Value: "v", Effect: resourcev1.DeviceTaintEffectNoExecute, TimeAdded: &added}
	type tolerations = []resourcev1.DeviceToleration
	const never, atOnce = -1, 0
	for name, row := range map[string]struct {
		given tolerations
		after time.Duration
	}{
		"none":                 {nil, atOnce},
		"another key":          {tolerations{{Key: "other", Operator: "Exists"}}, atOnce},
		"another value":        {tolerations{{Key: "k", Value: "other"}}, atOnce},
		"another effect":       {tolerations{{Key: "k", Value: "v", Effect: "NoSchedule"}}, atOnce},
		"every key and effect": {tolerations{{Operator: "Exists"}}, never},
		"an unknown operator":  {tolerations{{Key: "k", Operator: "Gt", Value: "1"}}, never},
		"a negative time":      {tolerations{{Operator: "Exists", TolerationSeconds: new(int64(-5))}}, atOnce},
		"the shorter of two": {
			tolerations{{Operator: "Exists", TolerationSeconds: new(int64(90))}, {Key: "k", Value: "v", TolerationSeconds: new(int64(9))}},
			10 * time.Second,
		},
		"one without a limit": {tolerations{{Operator: "Exists", TolerationSeconds: new(int64(9))}, {Key: "k", Value: "v"}}, never},
	} {
		want := time.Time{}
		if row.after != never {
			want = added.Add(row.after)
		}
		if at, ends := tolerationEnds(row.given, taint); !at.Equal(want) || ends != (row.after != never) {
			t.Errorf("%s: got %v and %t, want an end after %v", name, at, ends, row.after)
		}
	}
}
