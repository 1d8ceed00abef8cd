package migrator

import (
	"errors"
	"fmt"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

const (
	crdRef  = "customresourcedefinition/widgets.shop.example"
	widgets = `{kind: CustomResourceDefinition, metadata: {name: widgets.shop.example},
		spec: {versions: [{name: v1}, {name: v2, storage: true}]}, status: {storedVersions: [v1, v2]}}`
	first = `{kind: StorageVersionMigration, metadata: {name: first}, spec: {resource: {group: shop.example, resource: widgets}}}`
)

var (
	widgetAPI = loop.API{Group: "shop.example", Version: "v2", Kind: "Widget", Resource: "widgets", Namespaced: true}

	reported  = looptest.UpdateStatus("storageversionmigration/*").AtLeast(1)
	crdStatus = looptest.PatchStatus(crdRef).AtLeast(1)
	rewritten = looptest.Patch("widget/*")
)

func withWidgets(count int, others ...string) (objects []string) {
	for i := range count {
		objects = append(objects, fmt.Sprintf(`{kind: Widget, metadata: {name: w%d}}`, i))
	}
	return append(append(objects, widgets), others...)
}

func serving(faults ...func(*looptest.World)) func(*looptest.World) {
	return func(w *looptest.World) {
		w.Serve(widgetAPI)
		for _, inject := range faults {
			inject(w)
		}
	}
}

func failing(call looptest.Call, err error) func(*looptest.World) {
	return serving(func(w *looptest.World) { w.Fail(call, err) })
}

func endedAs(outcome, storedVersions string) func(*looptest.World) {
	return func(w *looptest.World) {
		w.ExpectObject("storageversionmigration/first",
			fmt.Sprintf(`{status: {conditions: [{type: Running, status: "False"}, {type: %s, status: "True"}]}}`, outcome))
		w.ExpectObject(crdRef,
			fmt.Sprintf(`{status: {storedVersions: [%s], conditions: [{status: "False", reason: Migration%s}]}}`, storedVersions, outcome))
	}
}

func TestOutcomes(t *testing.T) {
	resource, one := widgetAPI.GroupResource(), looptest.Patch("widget/w0")
	succeeded, failed := endedAs("Succeeded", "v2"), endedAs("Failed", "v1, v2")
	var rows []looptest.Row
	for name, row := range map[string]struct {
		err   error
		check func(*looptest.World)
	}{
		"a conflict counts as done":      {apierrors.NewConflict(resource, "w0", errors.New("changed")), succeeded},
		"an object that is gone is done": {apierrors.NewNotFound(resource, "w0"), succeeded},
		"a server error is retried":      {apierrors.NewInternalError(errors.New("etcd")), succeeded},
		"a timeout is retried":           {apierrors.NewTimeoutError("slow", 0), succeeded},
		"a refusal fails it":             {apierrors.NewForbidden(resource, "w0", errors.New("denied")), failed},
		"a missing namespace fails it":   {apierrors.NewNotFound(schema.GroupResource{Resource: "namespaces"}, "default"), failed},
	} {
		rows = append(rows, looptest.Row{
			Name: name, Before: failing(one.Times(1), row.err), Given: withWidgets(2, first), For: time.Minute, Check: row.check,
			Want: []looptest.Call{reported, crdStatus, one.Failing(), rewritten.Between(1, 2)},
		})
	}
	looptest.Run(t, loop.Spec{Setup: Setup}, rows)
}

func TestMigration(t *testing.T) {
	down := apierrors.NewServiceUnavailable("down")
	stalled := []looptest.Call{reported, crdStatus, rewritten.Failing().AtLeast(1)}
	late := rewritten.Failing().AtLeast(0)

	looptest.Run(t, loop.Spec{Setup: Setup}, []looptest.Row{{
		Name: "objects are patched in batches, and then storedVersions is trimmed", Before: serving(),
		Given: withWidgets(batchSize+1, first),
		For:   500 * time.Millisecond,
		Want:  []looptest.Call{reported, crdStatus, rewritten.Times(batchSize)},
		Then:  []looptest.Step{{For: 5 * time.Second, Want: []looptest.Call{reported, crdStatus, rewritten}, Check: endedAs("Succeeded", "v2")}},
	}, {
		Name: "on 1.35 the CRD is left alone", Before: serving(func(w *looptest.World) { w.SetRelease(35) }),
		Given: withWidgets(1, first),
		For:   5 * time.Second,
		Want:  []looptest.Call{reported, rewritten},
		Check: func(w *looptest.World) {
			w.ExpectObject("storageversionmigration/first", `{status: {conditions: [{type: Running, status: "False"}, {type: Succeeded}]}}`)
		},
	}, {
		Name: "and a failure comes with a checkpoint, which that release demands", Before: func(w *looptest.World) { w.SetRelease(35) },
		Given: []string{first},
		For:   2 * discoveryPatience,
		Want:  []looptest.Call{reported.With(`{status: {resourceVersion: "*", conditions: [{type: Failed}, {type: Running, status: "False"}]}}`)},
	}, {
		Name: "a new leader goes on, and skips what was written since the checkpoint", Before: failing(looptest.Patch("widget/*"), down),
		Given: withWidgets(2, first),
		Want:  stalled,
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.Stop()
				w.Heal()
				w.Edit("widget/w0", `{spec: {size: 2}}`)
				w.Restart()
			},
			For:  5 * time.Second,
			Want: []looptest.Call{reported, crdStatus, looptest.Patch("widget/w1")},
			Check: func(w *looptest.World) {
				endedAs("Succeeded", "v2")(w)
				w.ExpectFindings("storageversionmigration/first", "it has succeeded")
			},
		}},
	}, {
		Name: "a CRD that changes meanwhile keeps its storedVersions", Before: failing(looptest.Patch("widget/*"), down),
		Given: withWidgets(1, first),
		Want:  stalled,
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.Edit(crdRef, `{spec: {versions: [{name: v1, storage: true}, {name: v2}]}}`)
				w.Heal()
			},
			For: time.Minute, Want: []looptest.Call{reported, crdStatus, rewritten}, Check: endedAs("Succeeded", "v1, v2"),
		}},
	}, {
		Name: "a second migration waits, and a deleted one ends the CRD's condition", Before: failing(looptest.Patch("widget/*"), down),
		Given: withWidgets(1, first, looptest.With(first, `{metadata: {name: second}}`)),
		Want:  stalled,
		Check: func(w *looptest.World) {
			w.ExpectObject("storageversionmigration/second", `{status: {conditions: null}}`)
			w.ExpectFindings("storageversionmigration/first", "it stores every object of widgets.shop.example again*")
			w.ExpectFindings("storageversionmigration/second", "it waits for another migration*")
		},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.Delete("storageversionmigration/second")
				w.Delete("storageversionmigration/first")
			},
			For:  5 * time.Second,
			Want: []looptest.Call{late, crdStatus.With(`{status: {storedVersions: [v1, v2], conditions: [{reason: MigrationFailed}]}}`)},
		}},
	}, {
		Name: "the success of one migration trims nothing while the next is under way", Before: failing(looptest.Patch("widget/*"), down),
		Given: []string{
			`{kind: Widget, metadata: {name: w0}}`,
			looptest.With(widgets, `{status: {conditions: [{type: StorageMigrating, status: "True", observedGeneration: 1}]}}`),
			looptest.With(first, `{status: {conditions: [{type: Running, status: "True"}, {type: Succeeded, status: "True"}]}}`),
			looptest.With(first, `{metadata: {name: second}, status: {conditions: [{type: Running, status: "True"}]}}`),
		},
		Want: []looptest.Call{reported, rewritten.Failing().AtLeast(1)},
	}, {
		Name: "a checkpoint from before the start trims nothing", Before: serving(),
		Given: withWidgets(1, looptest.With(first, `{status: {resourceVersion: "1"}}`)),
		Want:  []looptest.Call{reported, rewritten.AtLeast(0)},
	}, {
		Name:  "a resource that is not served fails it after a minute",
		Given: []string{widgets, first},
		For:   59 * time.Second,
		Want:  []looptest.Call{reported.Times(1), crdStatus.Times(1)},
		Then: []looptest.Step{{For: 10 * time.Second, Want: []looptest.Call{reported, crdStatus}, Check: func(w *looptest.World) {
			endedAs("Failed", "v1, v2")(w)
			w.ExpectFindings("storageversionmigration/first", "it has failed: the API server does not serve widgets.shop.example")
		}}},
	}})
}
