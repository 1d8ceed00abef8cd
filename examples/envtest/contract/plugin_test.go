package contract

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"

	"github.com/minikcm/minikcm"
	"github.com/minikcm/minikcm/examples/testbed"
	"github.com/minikcm/minikcm/loop"
)

var configMaps = loop.Typed[*corev1.ConfigMap](loop.API{Version: "v1", Kind: "ConfigMap", Resource: "configmaps", Namespaced: true})

var greeter = loop.Spec{Name: "greeter", Account: "greeter", Setup: func(l *loop.Loop) {
	maps := loop.Watch(l, configMaps.Where("", "metadata.name=greet-me"))
	loop.Reconcile(maps, "greeter", func(p *loop.Pass, m *corev1.ConfigMap) error { return greet(p, maps, m) })
}}

func greet(p *loop.Pass, maps *loop.Kind[*corev1.ConfigMap], m *corev1.ConfigMap) error {
	_, err := maps.Update(p, m, func(m *corev1.ConfigMap) { m.Data = map[string]string{"greeting": "hello"} })
	return err
}

func panicking(t *testing.T, c *testbed.Cluster) {
	ns := newNamespace(t, c)
	var passes atomic.Int32
	wild := loop.Spec{Name: "wild", Setup: func(l *loop.Loop) {
		maps := loop.Watch(l, configMaps.Where(ns.Name, ""))
		maps.OnChange(func(_, _ *corev1.ConfigMap) { panic("in a handler") })
		loop.NewIndex(maps, "wild", func(*corev1.ConfigMap) []string { panic("in an index") })
		loop.Reconcile(maps, "wild", func(p *loop.Pass, m *corev1.ConfigMap) error {
			if passes.Add(1) == 1 {
				panic("in a pass")
			}
			return greet(p, maps, m)
		})
	}}
	blind := loop.Spec{Name: "blind", Setup: func(l *loop.Loop) {
		loop.Watch(l, loop.Projected(configMaps.API(), func(*corev1.ConfigMap) *metav1.ObjectMeta { panic("in a projection") }).Where(ns.Name, ""))
	}}
	logger, registry := ktesting.NewLogger(ktesting.NopTL{}, ktesting.NewConfig(ktesting.BufferLogs(true))), prometheus.NewRegistry()
	m, err := minikcm.Start(klog.NewContext(t.Context(), logger), c.Config, minikcm.Add(wild, blind), minikcm.Metrics(registry))
	testbed.Must(t, err)
	t.Cleanup(func() { testbed.Must(t, m.Stop()) })

	newConfigMap(t, c, ns.Name, "victim")
	c.Await(t, "configmaps/"+ns.Name+"/victim", "{.data.greeting}", "hello")
	testbed.Must(t, testutil.GatherAndCompare(registry, strings.NewReader(`# HELP minikcm_loop_panics_total Passes that panicked.
# TYPE minikcm_loop_panics_total counter
minikcm_loop_panics_total{loop="blind"} 0
minikcm_loop_panics_total{loop="garbage-collector-controller"} 0
minikcm_loop_panics_total{loop="namespace-controller"} 0
minikcm_loop_panics_total{loop="persistentvolume-protection-controller"} 0
minikcm_loop_panics_total{loop="persistentvolumeclaim-protection-controller"} 0
minikcm_loop_panics_total{loop="podgroup-protection-controller"} 0
minikcm_loop_panics_total{loop="volumeattributesclass-protection-controller"} 0
minikcm_loop_panics_total{loop="wild"} 1
`), "minikcm_loop_panics_total"))
	for _, want := range []string{"in a pass", "in a handler", "in an index", "in a projection"} {
		testbed.Eventually(t, func() error {
			if log := logger.GetSink().(ktesting.Underlier).GetBuffer().String(); !strings.Contains(log, want) {
				return fmt.Errorf("the context's logger was not told of the panic %s", want)
			}
			return nil
		})
	}
}

type widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              widgetSize `json:"spec"`
	Status            widgetSize `json:"status"`
}

type widgetSize struct {
	Size int `json:"size"`
}

func (w *widget) DeepCopyObject() runtime.Object {
	return &widget{w.TypeMeta, *w.DeepCopy(), w.Spec, w.Status}
}

func customResources(t *testing.T, c *testbed.Cluster) {
	defineKind(t, c, "Widget")
	api := loop.API{Group: "example.com", Version: "v1", Kind: "Widget", Resource: "widgets", Namespaced: true}
	c.Manage(t, minikcm.Add(loop.Spec{Name: "typed", Setup: func(l *loop.Loop) {
		widgets := loop.Watch(l, loop.Typed[*widget](api))
		loop.Reconcile(widgets, "typed", func(p *loop.Pass, w *widget) error {
			_, err := widgets.UpdateStatus(p, w, func(w *widget) { w.Status = w.Spec })
			return err
		})
	}}, loop.Spec{Name: "unstructured", Setup: func(l *loop.Loop) {
		widgets := loop.Watch(l, loop.Typed[*unstructured.Unstructured](api))
		loop.Reconcile(widgets, "unstructured", func(p *loop.Pass, w *unstructured.Unstructured) error {
			_, err := widgets.Update(p, w, func(w *unstructured.Unstructured) { w.SetLabels(map[string]string{"seen": "yes"}) })
			return err
		})
	}}))
	c.Apply(t, `
{apiVersion: example.com/v1, kind: Widget, metadata: {namespace: default, name: misfit}, spec: {size: large}}
---
{apiVersion: example.com/v1, kind: Widget, metadata: {namespace: default, name: fit}, spec: {size: 3}}`)
	c.Await(t, "widgets.example.com/default/fit", "{.status.size} {.metadata.labels.seen}", "3 yes")
	c.Await(t, "widgets.example.com/default/misfit", "{.status.size} {.metadata.labels.seen}", " yes")
}

func plugIn(t *testing.T, c *testbed.Cluster) {
	if list := testbed.Run(t, testbed.Program("controllers")); !strings.Contains(list, "greeter") {
		t.Errorf("the list of controllers lacks the plug-in:\n%s", list)
	}
	address := testbed.Address(t)
	host, port, _ := strings.Cut(address, ":")
	testbed.Spawn(t, testbed.Program("--kubeconfig="+c.Kubeconfig, "--controllers=greeter,serviceaccount", "--use-service-account-credentials",
		"--leader-elect-resource-name=greeter", "--bind-address="+host, "--secure-port="+port, "--authorization-always-allow-paths=/readyz,/metrics"))
	ns := newNamespace(t, c)
	newConfigMap(t, c, ns.Name, "greet-me")
	c.Await(t, "serviceaccounts/"+ns.Name+"/default", "{.kind}", "ServiceAccount")
	c.Await(t, "leases.coordination.k8s.io/kube-system/greeter", "{.kind}", "Lease")

	// The loop acts as its own account, which has no rights yet.
	testbed.Eventually(t, func() error {
		if page, _ := testbed.Fetch("https://" + address + "/readyz?verbose"); !strings.Contains(page, "[-]greeter") {
			return fmt.Errorf("the plug-in does not count as failing:\n%s", page)
		}
		return nil
	})
	testbed.Run(t, c.Kubectl("create", "clusterrolebinding", "greeter", "--clusterrole=system:aggregate-to-edit", "--serviceaccount=kube-system:greeter"))
	c.Await(t, "configmaps/"+ns.Name+"/greet-me", "{.data.greeting}", "hello")
	testbed.AwaitPage(t, "https://"+address+"/metrics", `minikcm_loop_passes_total{loop="greeter",result="success"}`)
}

// binary uses the command line that docs/embedding.md gives.
func binary(t *testing.T, c *testbed.Cluster) {
	program := filepath.Join(t.TempDir(), "minikcm")
	testbed.Run(t, exec.Command("go", "build", "-C", "../../..", "-ldflags=-s -w", "-o", program, "./cmd/minikcm"))
	testbed.Spawn(t, exec.Command(program, "--kubeconfig="+c.Kubeconfig,
		"--controllers=garbagecollector,namespace,pvc-protection,pv-protection", "--leader-elect=false", "--secure-port=0"))
	seeCleanUp(t, c)
}
