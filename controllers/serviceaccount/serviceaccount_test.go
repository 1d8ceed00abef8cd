package serviceaccount

import (
	"fmt"
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func TestDefaultAccount(t *testing.T) {
	const shop, account = `{kind: Namespace, metadata: {name: shop}}`, "serviceaccount/default -n shop"
	created := []looptest.Call{looptest.Create(account)}

	looptest.Run(t, loop.Spec{Setup: Setup}, []looptest.Row{{
		Name:  "a namespace gets its account, and gets it back",
		Given: []string{shop},
		Want:  created,
		Then:  []looptest.Step{{Do: func(w *looptest.World) { w.Delete(account) }, Want: created}},
	}, {
		Name:  "one that has it needs nothing",
		Given: []string{shop, `{kind: ServiceAccount, metadata: {name: default, namespace: shop}}`},
	}})
}

func TestANewNamespaceGetsItsAccountBesideManyThatHang(t *testing.T) {
	looptest.Test(t, func(w *looptest.World) {
		w.Hang(looptest.Create("serviceaccount/default -n slow-*"))
		w.Start(loop.Spec{Setup: Setup})
		for i := range 50 {
			w.Add(fmt.Sprintf(`{kind: Namespace, metadata: {name: slow-%d}}`, i))
		}
		w.Add(`{kind: Namespace, metadata: {name: bystander}}`)
		w.Advance(3 * time.Second)
		w.ExpectCount("serviceaccount/default -n bystander", 1)
		w.Discard()
	})
}
