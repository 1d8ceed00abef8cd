package accounts

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// A deletion is one row. Its stage makes the objects, and returns the one that is deleted.
type deletion struct {
	name, cascade string
	stage         func(*testing.T, scene.Scene) (target string)
	says          []string
}

func web(s scene.Scene) {
	s.Apply(scene.Deployment("web", "web", "replicas: 2", scene.OnNode0))
	s.Create("svc/web", scene.WebService)
	s.AwaitRollout("deployment/web")
	s.Eventually("the Service has its endpoints", func() error {
		return inOrder(s.Do("get", "endpointslices", "-o=jsonpath={..ready}"), "true true")
	})
}

func of(target string, stage func(scene.Scene)) func(*testing.T, scene.Scene) string {
	return func(_ *testing.T, s scene.Scene) string {
		stage(s)
		return s.Expand(target)
	}
}

func database(s scene.Scene) {
	s.Apply(disk(s.NS, "data-db-0", "Delete", ""), disk(s.NS, "data-db-1", "Retain", ""), scene.StatefulSet("db", "db",
		"replicas: 2, persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}, "+scene.ClaimTemplate, scene.OnNode0))
	s.AwaitRollout("statefulset/db")
	for _, claim := range []string{"pvc/data-db-0", "pvc/data-db-1"} {
		s.Await(claim, "{.status.phase} {.metadata.ownerReferences[*].kind}", "Bound StatefulSet")
	}
}

var deletions = []deletion{
	{"a Deployment", "background", of("deployment/web", web), []string{"replicaset/web-", "2 pods", "no endpoints", "service/web"}},
	{"a Deployment in the foreground", "foreground", of("deployment/web", web), []string{"2 pods"}},
	{"a Deployment that orphans", "orphan", of("deployment/web", web), []string{"Objects deleted: 1."}},
	{"a Service", "background", of("service/web", web), []string{"endpoints/web", "endpointslice/web-"}},
	{"a StatefulSet with its PVCs", "background", of("statefulset/db", database), []string{"lose their data", "-data-db-0, 1Gi", "destroyed: 1."}},
	{"a PVC that is in use", "background", of("pvc/data-db-0", database), []string{"stays terminating", "as soon as no pod uses it", "kubernetes.io/pvc-protection"}},
	{"a namespace", "background", of("namespace/$NS", func(s scene.Scene) {
		web(s)
		database(s)
	}), []string{"4 pods", "lose their data"}},
	{"a ReplicaSet that comes back", "background", func(_ *testing.T, s scene.Scene) string {
		web(s)
		return "replicaset/" + s.ReplicaSets("web")[0].Name
	}, []string{"2 pods", "What comes back", "pod: 2 new", "replicaset/web-"}},
	{"an owner of which one dependent has another, and one a finalizer", "background", func(t *testing.T, s scene.Scene) string {
		owner, other := scene.ConfigMap(t, s.Cluster, s.NS, "owner"), scene.ConfigMap(t, s.Cluster, s.NS, "other")
		scene.ConfigMap(t, s.Cluster, s.NS, "shared", scene.OwnedBy(owner.Ref(), other.Ref()))
		pinned := scene.ConfigMap(t, s.Cluster, s.NS, "pinned", scene.OwnedBy(owner.Ref()), scene.Pinned)
		scene.ConfigMap(t, s.Cluster, s.NS, "behind", scene.OwnedBy(pinned.Ref()))
		return "configmap/owner"
	}, []string{"configmap/pinned", "after a hold below", "configmap/behind", "example.com/pin"}},
	{"a ServiceAccount with a token", "background", of("serviceaccount/robot", func(s scene.Scene) {
		s.Create("sa/robot", "")
		s.AddTokenSecret("key", "robot", "")
		s.SecretValue("key", "token")
	}), []string{"secret/key"}},
	{"the pod of a Job that has a deadline, and that then expires", "background", func(_ *testing.T, s scene.Scene) string {
		s.Apply(scene.Job("work", "work", "backoffLimit: 0, ttlSecondsAfterFinished: 0, activeDeadlineSeconds: 500"))
		s.Await("job/work", "{.status.ready}", "1")
		return "pod/" + s.Pods("work")[0].Name
	}, []string{"job/work"}},
	{"a CRD", "background", func(t *testing.T, s scene.Scene) string {
		group := s.NS + ".example.com"
		scene.NewCRD(t, s.Cluster, group, "Widget")
		widget := scene.Named(t, s.Cluster, s.NS, group+"/v1", "Widget", "one")
		// The collector has to know the kind before the CRD goes, as it would of any but a brand-new one.
		probe := scene.Named(t, s.Cluster, s.NS, group+"/v1", "Widget", "probe")
		sign := scene.ConfigMap(t, s.Cluster, s.NS, "sign", scene.OwnedBy(probe.Ref()))
		scene.ConfigMap(t, s.Cluster, s.NS, "part", scene.OwnedBy(widget.Ref()))
		probe.Delete(t, scene.Foreground)
		s.Eventually("the collector knows the kind", lab.All(probe.Gone, sign.Gone))
		return "crd/widgets." + group
	}, []string{"widget/one", "configmap/part"}},
	{"a node", "background", func(t *testing.T, s scene.Scene) string {
		lab.Slow(t) // Pod GC waits for 40 seconds.
		node := s.NS + "-node"
		s.Nodes.Add(node, nil)
		s.AddPod("lone", scene.PodBody{Node: node})
		s.Await("pod/lone", scene.Phase, "Running")
		s.Nodes.Silence(node)
		return "node/" + node
	}, []string{"lease/", "pod/lone"}},
}

func TestTheWhatIfNamesWhatThenGoes(t *testing.T) {
	lab.BeyondUpstream(t)
	c := scene.Private(t)
	c.Nodes.Add("node-0", nil)
	c.Nodes.BindTo([]string{"node-0"})
	scene.Manage(t, c)
	go deleteReleasedVolumes(t, c)
	scene.Create(t, c, "", `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: reader},
  rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, list]}]}`)
	c.Do(t, "default", "create", "clusterrolebinding", "reader", "--clusterrole=reader", "--user=reader")
	// The lab's audit log follows that group.
	reader, began := c.Kubeconfig("reader.conf", c.Addr(), "reader", "system:serviceaccounts:kube-system"), time.Now()
	t.Cleanup(func() {
		for _, r := range c.Requests(began) {
			if r.User.Username == "reader" && r.IsWrite() {
				t.Errorf("the what-if has written: %+v", r)
			}
		}
	})
	for _, row := range deletions {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			row.check(t, scene.Fresh(t, c), reader)
		})
	}
	t.Run("bad input and missing rights", func(t *testing.T) {
		t.Parallel()
		s := scene.Fresh(t, c)
		web(s)
		s.Do("create", "rolebinding", "viewer", "--clusterrole=view", "--user=viewer")
		viewer := c.Kubeconfig("viewer.conf", c.Addr(), "viewer")
		for _, row := range [][]string{
			{reader, "--delete=deplyment/web", "did you mean deployment"},
			{reader, "--delete=deployment/wbe", "there is no deployment/wbe"},
			{reader, "--delete=web", "name one object"},
			{reader, "--delete=deployment/web --cascade=all", "background, foreground or orphan"},
			{viewer, "--delete=deployment/web", "2 pods", "may not list"},
			{viewer, "--delete=secret/key", "cannot list secrets", "forbidden"},
		} {
			s.Eventually("the cause is named", func() error {
				out, status := run(t, row[0], "", strings.Fields("plan -n "+s.NS+" "+row[1])...)
				return lab.All(func() error { return inOrder(out, row[2:]...) }, func() error { return scene.Same(status, 1) })()
			})
		}
	})
}

func (row deletion) check(t *testing.T, s scene.Scene, reader string) {
	target := row.stage(t, s)
	s.Eventually("the namespace is furnished", s.Exists("cm/kube-root-ca.crt"))
	before := census(t, s)
	args := []string{"plan", "--delete", target, "--cascade", row.cascade, "-n", s.NS}
	// Another row's CRD may come or go between discovery and its list.
	var text string
	var forecast struct{ Deleted predicted }
	s.Eventually("the what-if is complete", func() error {
		encoded, status := run(t, reader, "", append(args, "-o=json")...)
		text, _ = run(t, reader, "", args...)
		if status != 2 {
			return fmt.Errorf("the status is %d:\n%s", status, encoded)
		}
		return json.Unmarshal([]byte(encoded), &forecast)
	})
	t.Log("\n" + text)
	lab.Must(t, inOrder(text, row.says...))

	s.Do("delete", target, "--cascade="+row.cascade, "--wait=false")
	goesAsPredicted := func(fates ...string) {
		t.Helper()
		exactly := func() error {
			gone := maps.Clone(before)
			for uid := range census(t, s) {
				delete(gone, uid)
			}
			return s.SameLines(slices.Collect(maps.Values(gone)), forecast.Deleted.names(fates))
		}
		lab.Within(t, 2*lab.Patience, "what was predicted is gone", exactly)
		lab.Stays(t, lab.Quiet, "nothing else goes", exactly)
	}
	goesAsPredicted("goes")
	if len(forecast.Deleted.names([]string{"goesLater"})) > 0 {
		s.Patch("cm/pinned", "metadata: {finalizers: null}")
		goesAsPredicted("goes", "goesLater")
	}
}

type predicted struct {
	Object    struct{ Kind, Name string }
	Fate      string
	Following []predicted
}

func (p predicted) names(fates []string) (names []string) {
	if slices.Contains(fates, p.Fate) {
		kind, _, _ := strings.Cut(p.Object.Kind, ".")
		names = append(names, kind+"/"+p.Object.Name)
	}
	for _, next := range p.Following {
		names = append(names, next.names(fates)...)
	}
	return names
}

// census names every object, bar Events and APIServices, that is in the scene's namespace or has that in its name.
func census(t *testing.T, s scene.Scene) map[types.UID]string {
	objects := map[types.UID]string{}
	lists, _ := s.Client.Discovery().ServerPreferredResources() // Another row's CRD may be going.
	for _, list := range lists {
		version := lab.OK(schema.ParseGroupVersion(list.GroupVersion))(t)
		for _, resource := range list.APIResources {
			isOthers := strings.HasSuffix(version.Group, ".example.com") && !strings.HasPrefix(version.Group, s.NS+".")
			if isOthers || resource.Kind == "Event" || resource.Kind == "APIService" || !slices.Contains(resource.Verbs, "delete") {
				continue
			}
			found, err := s.Dynamic.Resource(version.WithResource(resource.Name)).List(t.Context(), metav1.ListOptions{})
			if err != nil && strings.HasSuffix(version.Group, ".example.com") {
				continue
			}
			lab.Must(t, err)
			for _, o := range found.Items {
				name := o.GetName()
				if o.GetNamespace() == s.NS || name == s.NS || strings.HasPrefix(name, s.NS+"-") || strings.Contains(name, "."+s.NS+".") {
					objects[o.GetUID()] = strings.ToLower(resource.Kind) + "/" + name
				}
			}
		}
	}
	return objects
}

// deleteReleasedVolumes plays the provisioner until the test ends.
func deleteReleasedVolumes(t *testing.T, c *lab.Cluster) {
	volumes := c.Client.CoreV1().PersistentVolumes()
	for t.Context().Err() == nil {
		changes, err := volumes.Watch(t.Context(), metav1.ListOptions{})
		if err != nil {
			return
		}
		for change := range changes.ResultChan() {
			v, ok := change.Object.(*corev1.PersistentVolume)
			if ok && v.Status.Phase == corev1.VolumeReleased && v.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
				_ = volumes.Delete(t.Context(), v.Name, metav1.DeleteOptions{}) // It may be gone already.
			}
		}
	}
}
