package looptest

import (
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

// copier keeps a copy of each ConfigMap, in a Secret with a generated name.
var copier = loop.Spec{Setup: func(l *loop.Loop) {
	configMaps, secrets := loop.Watch(l, kinds.ConfigMaps), loop.Watch(l, kinds.Secrets)
	copies := loop.ByOwner(secrets)
	queue := loop.Reconcile(configMaps, "copier", func(p *loop.Pass, m *corev1.ConfigMap) error {
		if copies.Count(m.UID) > 0 {
			return nil
		}
		owner := metav1.NewControllerRef(m, corev1.SchemeGroupVersion.WithKind("ConfigMap"))
		_, err := secrets.Create(p, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
			Namespace: m.Namespace, GenerateName: m.Name + "-", Labels: m.Data, OwnerReferences: []metav1.OwnerReference{*owner},
		}})
		if err == nil {
			configMaps.Event(p, m, "Copied", "Made a copy")
		}
		return err
	})
	loop.Wake(secrets, queue, loop.ControllerKey[*corev1.Secret](configMaps.API()))
}}

const settings = `{kind: ConfigMap, metadata: {name: settings}, data: {colour: red}}`

var (
	copying = Create("secret/settings-*")
	copied  = Event("configmap/settings", "Copied")
)

func TestRowsThatPass(t *testing.T) {
	Run(t, copier, []Row{{
		Name:  "fields, UIDs and messages are compared",
		Given: []string{settings},
		Want: []Call{
			copying.With(`{metadata: {labels: {colour: r*, size: null}, ownerReferences: [{uid: configmap-settings}]}, immutable: false}`),
			copied.With(`{message: Made a copy}`),
		},
	}, {
		Name:  "a loose call leaves a strict one its match",
		Given: []string{settings, With(settings, `{metadata: {name: settings-2}, data: {colour: blue}}`)},
		Want:  []Call{copying, copying.With(`{metadata: {labels: {colour: red}}}`), Event("configmap/*", "Copied")},
	}, {
		Name:   "a refusal lasts until it is healed",
		Before: func(w *World) { w.Refuse(Write("secret")) },
		Given:  []string{settings},
		For:    10 * time.Second,
		Want:   []Call{copying.Failing().Between(4, 6), Warning("configmap/settings", "FailedReconcile")},
		Then:   []Step{{Do: (*World).Heal, For: time.Minute, Want: []Call{copying, copied}}},
	}, {
		Name:   "a write whose reply is lost is stored, and not made twice",
		Before: func(w *World) { w.LoseReply(copying.Times(1)) },
		Given:  []string{settings},
		For:    time.Minute,
		Want:   []Call{copying},
	}, {
		Name:   "a write that is lost is made again",
		Before: func(w *World) { w.LoseRequest(copying.Times(1)) },
		Given:  []string{settings},
		For:    time.Minute,
		Want:   []Call{copying.Failing(), copying, copied},
	}, {
		Name:  "a held watch hides a change until it is released",
		Given: []string{settings},
		Want:  []Call{copying, copied},
		Then: []Step{
			{Do: func(w *World) { w.HoldWatch("secret"); w.Delete("secret/*") }, For: 10 * time.Second},
			{Do: func(w *World) { w.ReleaseWatch("secret") }, For: 10 * time.Second, Want: []Call{copying, copied}},
		},
	}, {
		Name: "a plan shows a write, and a new leader makes it",
		Then: []Step{
			{Do: func(w *World) { w.Stop(); w.Add(settings) }, Check: func(w *World) { w.ExpectPlan(copying) }},
			{Do: (*World).Restart, Want: []Call{copying, copied}},
		},
	}})
}

// A reporter keeps the report of a failure, and ends its goroutine as [testing.T] does.
type reporter struct{ report string }

func (*reporter) Helper() {}

func (r *reporter) Fatalf(format string, args ...any) {
	r.report = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestRowsThatFailSayWhy(t *testing.T) {
	for name, c := range map[string]struct {
		row  Row
		want string
	}{
		"an unexpected write": {Row{Given: []string{settings}, Want: []Call{copied}}, `*+ create secret/settings-*"colour":"red"*`},
		"an unexpected Event": {Row{Given: []string{settings}, Want: []Call{copying}}, `*+ Normal Event Copied on configmap/settings*Made a copy"`},
		"a missing write":     {Row{Then: []Step{{Want: []Call{copying}}}}, "in Then[0] *\n- create secret/settings-*"},
		"too few writes":      {Row{Given: []string{settings}, Want: []Call{copying.Times(2), copied}}, "*2 times\n*only 1 came"},
		"another namespace":   {Row{Given: []string{With(settings, `{metadata: {namespace: shop}}`)}, Want: []Call{copying}}, "*+ create * -n shop*"},
		"a wrong field": {
			Row{Given: []string{settings}, Want: []Call{copying.With(`{metadata: {labels: {colour: blue}}}`), copied}},
			`*.metadata.labels.colour is "red", want "blue"*`,
		},
		"a list that is too long": {
			Row{Given: []string{settings}, Want: []Call{copying.With(`{metadata: {ownerReferences: []}}`), copied}},
			`*.metadata.ownerReferences is [{*}], want []*`,
		},
		"a write that failed": {
			Row{Before: func(w *World) { w.Hang(copying) }, Given: []string{settings}, For: 30 * time.Second, Want: []Call{copying}},
			"*+ create *failing: *failed calling webhook*",
		},
		"a misspelt field": {Row{Given: []string{`{kind: Pod, metadata: {name: web}, spec: {nodename: a}}`}}, `*unknown field "spec.nodename"*`},
		"an unknown kind":  {Row{Given: []string{`{kind: Widget, metadata: {name: a}}`}}, `*there is no kind "Widget"*`},
	} {
		t.Run(name, func(t *testing.T) {
			Test(t, func(w *World) {
				r := &reporter{}
				w.tester = r
				var running sync.WaitGroup
				running.Go(func() { c.row.run(w, copier) })
				running.Wait()
				if !matchText(c.want, r.report) {
					t.Errorf("the report is:\n%s\nwant:\n%s", r.report, c.want)
				}
			})
		})
	}
}
