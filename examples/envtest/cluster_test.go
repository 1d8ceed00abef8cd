package operator

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm"
	"github.com/minikcm/minikcm/examples/testbed"
)

// A space is one test's namespace in a simulated cluster. Its methods keep the tests short: any client would do as well.
type space struct {
	t       testing.TB
	cluster *testbed.Cluster
	manager *minikcm.Manager
	name    string
}

func simulate(t testing.TB, cluster *testbed.Cluster) *minikcm.Manager {
	return cluster.Manage(t, minikcm.Loops("*"), minikcm.SimulatedNodes(3))
}

func newSpace(t testing.TB, cluster *testbed.Cluster, manager *minikcm.Manager) space {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	testbed.Must(t, cluster.Client.Create(t.Context(), namespace))
	return space{t, cluster, manager, namespace.Name}
}

// rule gives the namespace a rule, or takes it away if the text is empty.
func (s space) rule(text string) { s.annotate("namespace/"+s.name, text) }

func (s space) annotate(object, rule string) {
	s.t.Helper()
	if rule == "" {
		s.kubectl("annotate", object, "simulate.minikcm.io/rule-")
	} else {
		s.kubectl("annotate", "--overwrite", object, "simulate.minikcm.io/rule="+rule)
	}
}

func (s space) kubectl(args ...string) string {
	s.t.Helper()
	return testbed.Run(s.t, s.cluster.Kubectl(append([]string{"--namespace", s.name}, args...)...))
}

func (s space) apply(manifest string) {
	s.t.Helper()
	cmd := s.cluster.Kubectl("apply", "--namespace", s.name, "--server-side", "--filename=-")
	cmd.Stdin = strings.NewReader("---\n" + manifest)
	testbed.Run(s.t, cmd)
}

// await waits until a JSONPath template of an object such as "pods/web" gives what is wanted. If it never does, the log says why.
func (s space) await(object, template, want string) {
	s.t.Helper()
	arrived := false
	defer func() {
		if !arrived {
			s.t.Log(s.manager.Explain(s.t.Context(), s.name, object))
		}
	}()
	s.cluster.Await(s.t, strings.Replace(object, "/", "/"+s.name+"/", 1), template, want)
	arrived = true
}

// expect is await for what must hold already.
func (s space) expect(object, template, want string) {
	s.t.Helper()
	got, err := s.cluster.Read(s.t.Context(), strings.Replace(object, "/", "/"+s.name+"/", 1), template)
	if got != want || err != nil {
		s.t.Fatalf("%s %s is %q, want %q (%v)\n%s", object, template, got, want, err, s.manager.Explain(s.t.Context(), s.name, object))
	}
}

// awaitOutput waits until kubectl prints some text.
func (s space) awaitOutput(want string, args ...string) {
	s.t.Helper()
	testbed.Eventually(s.t, func() error {
		if got := s.kubectl(args...); !strings.Contains(got, want) {
			return fmt.Errorf("kubectl %s prints no %q:\n%s", args, want, got)
		}
		return nil
	})
}

func (s space) skip(d time.Duration) {
	s.t.Helper()
	testbed.Must(s.t, s.manager.Skip(s.t.Context(), d))
}

func condition(kind, field string) string {
	return fmt.Sprintf(`{.status.conditions[?(@.type==%q)].%s}`, kind, field)
}

func deployment(image string, replicas, minReadySeconds int) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: %d, minReadySeconds: %d,
  selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: %q}]}}}}`,
		replicas, minReadySeconds, image)
}

func job(spec string) string {
	return `{apiVersion: batch/v1, kind: Job, metadata: {name: work}, spec: {` + spec + `
  template: {spec: {restartPolicy: Never, containers: [{name: app, image: work}]}}}}`
}

func pod(spec string) string {
	return `{apiVersion: v1, kind: Pod, metadata: {name: app}, spec: {` + spec + `}}`
}
