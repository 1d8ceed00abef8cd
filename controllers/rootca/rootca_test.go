package rootca

import (
	"fmt"
	"io/fs"
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func TestPublishing(t *testing.T) {
	const shop, published = `{kind: Namespace, metadata: {name: shop}}`, "configmap/kube-root-ca.crt -n shop"
	// The file is missing for the first second, and is rotated after a minute.
	bundle := func() ([]byte, error) {
		switch elapsed := time.Since(looptest.Epoch); {
		case elapsed < time.Second:
			return nil, fs.ErrNotExist
		case elapsed < time.Minute:
			return []byte("old"), nil
		default:
			return []byte("new"), nil
		}
	}
	looptest.Run(t, loop.Spec{Setup: Config{Bundle: bundle}.Setup}, []looptest.Row{{
		Name:  "the bundle is published, restored and rotated",
		Given: []string{shop},
		For:   10 * time.Second,
		Want:  []looptest.Call{looptest.Create(published).With(`{data: {ca.crt: old}}`)},
		Then: []looptest.Step{{
			Do:   func(w *looptest.World) { w.Edit(published, `{data: {ca.crt: forged}}`) },
			Want: []looptest.Call{looptest.Update(published).With(`{data: {ca.crt: old}}`)},
		}, {
			For:  65 * time.Second,
			Want: []looptest.Call{looptest.Update(published).With(`{data: {ca.crt: new}}`)},
		}},
	}, {
		Name:  "a terminating namespace gets none",
		Given: []string{looptest.With(shop, fmt.Sprintf(`{metadata: {deletionTimestamp: %q}, spec: {finalizers: [kubernetes]}}`, looptest.At(0)))},
		For:   10 * time.Second,
	}})
}
