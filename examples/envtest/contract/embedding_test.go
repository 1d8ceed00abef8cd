package contract

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/goleak"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/minikcm/minikcm"
	"github.com/minikcm/minikcm/examples/testbed"
	"github.com/minikcm/minikcm/loop"
)

// runningLoops reads the loops' names from a registry.
func runningLoops(t *testing.T, registry prometheus.Gatherer) (names []string) {
	t.Helper()
	families, err := registry.Gather()
	testbed.Must(t, err)
	for _, family := range families {
		for _, series := range family.GetMetric() {
			if family.GetName() == "running_managed_controllers" && series.GetGauge().GetValue() == 1 {
				names = append(names, series.GetLabel()[1].GetValue())
			}
		}
	}
	return names
}

func defaults(t *testing.T, c *testbed.Cluster) {
	registry := prometheus.NewRegistry()
	c.Manage(t, minikcm.Metrics(registry))
	seeCleanUp(t, c)
	want := []string{
		"garbage-collector-controller", "namespace-controller",
		"persistentvolume-protection-controller", "persistentvolumeclaim-protection-controller",
		"podgroup-protection-controller", "volumeattributesclass-protection-controller",
	}
	if got := runningLoops(t, registry); !slices.Equal(got, want) {
		t.Errorf("the loops are %v, want %v", got, want)
	}
	var leases coordinationv1.LeaseList
	testbed.Must(t, c.Client.List(t.Context(), &leases))
	for _, lease := range leases.Items {
		if lease.Labels["apiserver.kubernetes.io/identity"] == "" {
			t.Errorf("the Lease %s was taken", lease.Name)
		}
	}
}

func newCRD(t *testing.T, c *testbed.Cluster) {
	c.Manage(t)
	defineKind(t, c, "Gadget")
	ns := newNamespace(t, c)
	owner := newConfigMap(t, c, ns.Name, "owner")
	c.Apply(t, fmt.Sprintf(`{apiVersion: example.com/v1, kind: Gadget, metadata: {namespace: %[1]s, name: free}}
---
{apiVersion: example.com/v1, kind: Gadget, metadata: {namespace: %[1]s, name: owned, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: %[2]q}]}}`,
		ns.Name, owner.UID))
	uid, err := c.Read(t.Context(), "gadgets.example.com/"+ns.Name+"/owned", "{.metadata.uid}")
	testbed.Must(t, err)
	newConfigMap(t, c, ns.Name, "leaf", metav1.OwnerReference{APIVersion: "example.com/v1", Kind: "Gadget", Name: "owned", UID: types.UID(uid)})
	testbed.Must(t, c.Client.Delete(t.Context(), owner))
	c.Await(t, "configmaps/"+ns.Name+"/leaf", "", testbed.Gone)
	endNamespace(t, c, ns)
	c.Await(t, "gadgets.example.com/"+ns.Name+"/free", "", testbed.Gone)
}

func simulatedNode(t *testing.T, c *testbed.Cluster) {
	c.Manage(t, minikcm.Loops("*"), minikcm.SimulatedNode())
	ns := newNamespace(t, c)
	const workload = `
apiVersion: apps/v1
kind: %s
metadata: {namespace: %s, name: web}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: web, image: web}]}}
---`
	c.Apply(t, fmt.Sprintf(workload, "Deployment", ns.Name)+fmt.Sprintf(workload, "DaemonSet", ns.Name)+fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {namespace: %s, name: bound}
spec: {nodeName: minikcm, terminationGracePeriodSeconds: 3600, containers: [{name: web, image: web}]}`, ns.Name))
	c.Await(t, "deployments.apps/"+ns.Name+"/web", `{.status.conditions[?(@.type=="Available")].status}`, "True")
	c.Await(t, "daemonsets.apps/"+ns.Name+"/web", "{.status.numberReady}", "1")
	c.Await(t, "pods/"+ns.Name+"/bound", "{.status.phase}", "Running")
	endNamespace(t, c, ns)
}

func usableNamespace(t *testing.T, c *testbed.Cluster) {
	m := c.Manage(t, minikcm.Loops("serviceaccount", "root-ca-cert-publisher", "-namespace"))
	ns := newNamespace(t, c)
	testbed.Must(t, m.WaitForNamespace(t.Context(), ns.Name))
	for _, object := range []string{"serviceaccounts/" + ns.Name + "/default", "configmaps/" + ns.Name + "/kube-root-ca.crt"} {
		if got, err := c.Read(t.Context(), object, "{.metadata.namespace}"); got != ns.Name {
			t.Errorf("%s: %s, %v", object, got, err)
		}
	}
	soon, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if err := m.WaitForNamespace(soon, "missing"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("for a missing namespace, got %v", err)
	}
	wantError(t, m.WaitForNamespace(t.Context(), ""), "no name")
	testbed.Must(t, c.Client.Delete(t.Context(), ns))
	wantError(t, m.WaitForNamespace(t.Context(), ns.Name), "being deleted")
	testbed.Must(t, m.Stop())
	wantError(t, m.WaitForNamespace(t.Context(), "default"), "has stopped")
}

func steppedClock(t *testing.T, c *testbed.Cluster) {
	clock := clocktesting.NewFakeClock(time.Now())
	c.Manage(t, minikcm.Loops("job"), minikcm.SimulatedNode(), minikcm.Clock(clock))
	ns := newNamespace(t, c)
	c.Apply(t, fmt.Sprintf(`
apiVersion: batch/v1
kind: Job
metadata: {namespace: %s, name: slow}
spec:
  activeDeadlineSeconds: 3600
  template: {spec: {restartPolicy: Never, containers: [{name: work, image: work}]}}`, ns.Name))
	job := "jobs.batch/" + ns.Name + "/slow"
	c.Await(t, job, "{.status.active} {.status.conditions}", "1 ")
	clock.Step(61 * time.Minute)
	c.Await(t, job, `{.status.conditions[?(@.type=="Failed")].reason}`, "DeadlineExceeded")
}

func twoManagers(t *testing.T, c *testbed.Cluster) {
	first := c.Manage(t, minikcm.Loops("-garbagecollector", "-namespace", "serviceaccount"))
	c.Manage(t)
	testbed.Must(t, first.WaitForNamespace(t.Context(), newNamespace(t, c).Name))
	testbed.Must(t, first.Stop())
	seeCleanUp(t, c)
}

func noLeak(t *testing.T, c *testbed.Cluster) {
	ns := newNamespace(t, c)
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	m, err := minikcm.Start(ctx, c.Config, minikcm.Loops("*"), minikcm.SimulatedNode())
	testbed.Must(t, err)
	testbed.Must(t, m.WaitForNamespace(ctx, ns.Name))
	cancel()
	testbed.Must(t, m.Wait())
}

func loopWithKey(t *testing.T, c *testbed.Cluster) {
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	testbed.Must(t, err)
	m := c.Manage(t, minikcm.Loops("serviceaccount", "serviceaccount-token"), minikcm.Flags("--service-account-private-key-file="+testbed.File(t, key)))
	ns := newNamespace(t, c)
	testbed.Must(t, m.WaitForNamespace(t.Context(), ns.Name))
	c.Apply(t, fmt.Sprintf(`
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata: {namespace: %s, name: token, annotations: {kubernetes.io/service-account.name: default}}`, ns.Name))
	testbed.Eventually(t, func() error {
		token, err := c.Read(t.Context(), "secrets/"+ns.Name+"/token", "{.data.token}")
		if token == "" {
			err = errors.Join(err, errors.New("the Secret has no token"))
		}
		return err
	})
}

func badInput(t *testing.T, c *testbed.Cluster) {
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // or the server never sees the client go
		<-r.Context().Done()
	}))
	defer silent.Close()
	stranger, nobody := rest.AnonymousClientConfig(c.Config), rest.CopyConfig(c.Config)
	stranger.BearerToken, nobody.Impersonate.UserName = "wrong", "nobody"
	taken := prometheus.NewRegistry()
	taken.MustRegister(prometheus.NewCounter(prometheus.CounterOpts{Name: "workqueue_adds_total"}))
	named := func(name string) loop.Spec { return loop.Spec{Name: name, Setup: func(*loop.Loop) {}} }
	failing := func(l *loop.Loop) {
		loop.Watch(l, loop.Metadata(loop.API{Group: "example.com", Version: "v1", Kind: "Never", Resource: "nevers"}))
		l.Background(func(context.Context) error { return errors.New("no port") })
	}
	watching := func(r loop.Resource[*corev1.ConfigMap]) minikcm.Option {
		return minikcm.Add(loop.Spec{Name: "watcher", Setup: func(l *loop.Loop) { loop.Watch(l, r) }})
	}
	none := minikcm.Loops()
	const brief, long = 300 * time.Millisecond, time.Minute
	for name, test := range map[string]struct {
		config   *rest.Config
		option   minikcm.Option
		deadline time.Duration
		want     string
	}{
		"nil config":         {nil, none, long, "rest.Config is nil"},
		"nil option":         {c.Config, nil, long, "Option is nil"},
		"nil clock":          {c.Config, minikcm.Clock(nil), long, "clock"},
		"unknown loop":       {c.Config, minikcm.Loops("deploymnet"), long, `"deploymnet": did you mean deployment-controller?`},
		"unknown flag":       {c.Config, minikcm.Flags("--no-such"), long, "--no-such"},
		"two of one name":    {c.Config, minikcm.Add(named("twin"), named("twin")), long, `two loops have the name "twin"`},
		"a built-in's name":  {c.Config, minikcm.Add(named("job")), long, `two loops have the name "job"`},
		"no Setup":           {c.Config, minikcm.Add(loop.Spec{Name: "idle"}), long, `"idle" needs a Name and a Setup`},
		"panic in Setup":     {c.Config, minikcm.Add(loop.Spec{Name: "wild", Setup: func(*loop.Loop) { panic("oops") }}), long, "wild: panic: oops"},
		"failed background":  {c.Config, minikcm.Add(loop.Spec{Name: "server", Setup: failing}), long, "the loop server: no port"},
		"misspelt field":     {c.Config, watching(configMaps.Without("binarydata")), long, `ConfigMap has no field "binarydata"`},
		"misspelt selector":  {c.Config, watching(configMaps.Where("", "metadata.nmae=a")), long, "metadata.nmae"},
		"no token key":       {c.Config, minikcm.Loops("serviceaccount-token"), long, "needs --service-account-private-key-file"},
		"no signing key":     {c.Config, minikcm.Loops("csrsigning"), long, "needs --cluster-signing-cert-file"},
		"clashing metrics":   {c.Config, minikcm.Metrics(taken), long, "workqueue_adds_total"},
		"closed port":        {&rest.Config{Host: "https://" + testbed.Address(t)}, none, long, "connection refused"},
		"silent server":      {&rest.Config{Host: silent.URL}, none, brief, "reaching the API server"},
		"refused credential": {stranger, none, long, "Unauthorized"},
		"no rights":          {nobody, none, long, `forbidden: User "nobody"`},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), test.deadline)
			defer cancel()
			_, err := minikcm.Start(ctx, test.config, test.option)
			wantError(t, err, test.want)
			if test.deadline == long && ctx.Err() != nil {
				t.Error("Start waited for the deadline")
			}
		})
	}
	_, err := minikcm.Start(ended(), c.Config)
	wantError(t, err, "context canceled")
}
