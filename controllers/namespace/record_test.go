package namespace

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

var deleteLine = regexp.MustCompile(`action="delete" object="([^"]+)" .* root="namespace/shop" .*Z"( unconfirmed)?`)

func expectRecord(want ...string) func(*looptest.World) {
	return func(w *looptest.World) {
		var got []string
		for _, line := range deleteLine.FindAllStringSubmatch(w.Log(), -1) {
			got = append(got, line[1]+line[2])
		}
		slices.Sort(got)
		if !slices.Equal(got, want) {
			w.T.Errorf("the record has %q, want %q:\n%s", got, want, w.Log())
		}
	}
}

func TestTheRecordHasEachObjectOfACollectionOnce(t *testing.T) {
	pinned := looptest.With(secret, `{metadata: {name: pinned, finalizers: [example.com/pin]}}`)
	anything := []looptest.Call{looptest.Write("namespace/shop").AtLeast(1), deleteSecrets.Between(0, 9), deleteSecrets.Failing().Between(0, 20)}
	looptest.Run(t, loop.Spec{Setup: Config{}.Setup}, []looptest.Row{{
		Name: "also one that stays", Given: []string{terminating("shop"), secret, pinned}, For: time.Minute, Want: anything,
		Check: expectRecord("secret/shop/key", "secret/shop/pinned"),
	}, {
		Name: "also if the answer is lost", Given: []string{terminating("shop"), secret}, For: time.Minute, Want: anything,
		Before: func(w *looptest.World) { w.LoseReply(deleteSecrets) },
		Check:  expectRecord("secret/shop/key unconfirmed"),
	}, {
		Name: "but none that a request has not reached", Given: []string{terminating("shop"), secret}, For: time.Minute, Want: anything,
		Before: func(w *looptest.World) { w.LoseRequest(deleteSecrets) },
		Check:  expectRecord(),
	}, {
		Name:  "Events share a line",
		Given: []string{terminating("shop"), `{kind: Event, metadata: {name: a, namespace: shop}}`, `{kind: Event, metadata: {name: b, namespace: shop}}`},
		Want:  []looptest.Call{looptest.DeleteAll("event -n shop"), finalize}, Check: expectRecord("event/shop/*"),
	}})
}

func TestTheBrakeKeepsOnlyThePreciousClaims(t *testing.T) {
	disk := func(name, policy string) []string {
		return strings.Split(strings.NewReplacer("NAME", name, "POLICY", policy).Replace(
			`{kind: PersistentVolumeClaim, metadata: {name: NAME, namespace: shop}, spec: {volumeName: NAME}}|
			{kind: PersistentVolume, metadata: {name: NAME},
			 spec: {persistentVolumeReclaimPolicy: POLICY, claimRef: {namespace: shop, name: NAME, uid: persistentvolumeclaim-NAME.shop}}}`), "|\n\t\t\t")
	}
	looptest.Run(t, loop.Spec{Setup: Config{Brake: true}.Setup}, []looptest.Row{{
		Name:  "until one is released",
		Given: slices.Concat([]string{terminating("shop"), secret}, disk("precious", "Delete"), disk("kept", "Retain")),
		For:   4 * time.Minute,
		Want:  []looptest.Call{deleteSecrets, looptest.Delete("persistentvolumeclaim/kept -n shop"), report},
		Check: func(w *looptest.World) {
			w.ExpectFindings("persistentvolumeclaim/precious -n shop", "its namespace is being deleted, but the deletion brake holds it*")
			w.ExpectFindings("namespace/shop", "*persistentvolumeclaims: 1, of which the deletion brake holds 1")
		},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.Edit("persistentvolumeclaim/precious -n shop", `{metadata: {annotations: {minikcm.io/allow-data-loss: "true"}}}`)
			},
			Want: []looptest.Call{looptest.Delete("persistentvolumeclaim/precious -n shop"), deleteSecrets, report, finalize},
		}},
	}})
}
