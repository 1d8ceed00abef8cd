package main

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func padding(text string, length int) string {
	return "args: ['" + strings.Repeat(text, length) + "']"
}

// largePods runs pods that only just fit into etcd.
func largePods(x *trial) {
	d := x.workload(x.ns, "Deployment", "large", fmt.Sprint("replicas: ", x.size), padding("x", scene.EtcdLimit-16<<10))
	x.manage(func() {}, func() {
		x.await("the pods run", d.Shows("{.status.availableReplicas}", fmt.Sprint(x.size)))
		d.Delete(x.T, scene.Foreground)
		x.await("the Deployment is gone", d.Gone)
	})
}

// tooLarge makes objects that fit, but for which what the manager has to write does not.
// Each must get an event that says so, and go on once it has been made smaller.
func tooLarge(x *trial) {
	scene.Named(x.T, x.c, x.ns, "v1", "ServiceAccount", "default")
	var all []oversize
	for i := range x.size {
		name := fmt.Sprint("large-", i)
		all = append(all, x.fullDeployment(name), x.fullJob(name), x.wideService(name),
			x.swellingTemplate("StatefulSet", name, "readyReplicas"), x.swellingTemplate("DaemonSet", name, "numberReady"))
	}
	x.manage(func() {
		for _, o := range all {
			lab.Eventually(x.T, "the refusal is reported", x.toldOfSize(o.Object))
		}
	}, func() {
		for _, o := range all {
			o.shrink()
		}
		for _, o := range all {
			lab.Eventually(x.T, "the work goes on", o.served)
		}
	})
}

type oversize struct {
	scene.Object
	shrink func()
	served func() error
}

func (x *trial) toldOfSize(o scene.Object) func() error {
	kind := strings.Replace(o.GetKind(), "Service", "Endpoints", 1)
	return func() error {
		options := metav1.ListOptions{FieldSelector: fmt.Sprintf("type=Warning,involvedObject.kind=%s,involvedObject.name=%s", kind, o.GetName())}
		for _, e := range lab.OK(x.c.Client.CoreV1().Events(x.ns).List(x.Context(), options))(x.T).Items {
			if strings.Contains(e.Message, "too large") {
				return nil
			}
		}
		return fmt.Errorf("no warning that %s %s is too large", kind, o.GetName())
	}
}

func (x *trial) unpadded(o scene.Object, count string) oversize {
	return oversize{o, func() { o.Patch(x.T, "spec: {template: {spec: {containers: [{name: app, image: app}]}}}") }, o.Shows("{.status."+count+"}", "1")}
}

// fullDeployment leaves no room for its status, nor for what its ReplicaSet adds.
func (x *trial) fullDeployment(name string) oversize {
	d := x.workload(x.ns, "Deployment", name, "", "")
	d.FillUp(x.T, func(length int) string {
		return fmt.Sprintf(`{"spec":{"template":{"spec":{"containers":[{"name":"app","image":"app","args":[%q]}]}}}}`, strings.Repeat("x", length))
	})
	return x.unpadded(d, "availableReplicas")
}

// swellingTemplate takes six times the room in a revision, which is JSON.
func (x *trial) swellingTemplate(kind, name, count string) oversize {
	return x.unpadded(x.workload(x.ns, kind, strings.ToLower(kind)+"-"+name, "", padding("<", scene.EtcdLimit/6)), count)
}

// fullJob has completed every second index, which is the longest way to spell them.
func (x *trial) fullJob(name string) oversize {
	const first, width = 1_000_000_000, len("1000000000,")
	job := scene.Create(x.T, x.c, x.ns, `{apiVersion: batch/v1, kind: Job, metadata: {name: %s}, spec: {completions: 2147483647, completionMode: Indexed,
  template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}}`, name)
	job.FillUp(x.T, func(length int) string {
		var list []byte
		for i := range length / width {
			list = fmt.Append(list, ",", first+2*i)
		}
		return fmt.Sprintf(`{"status":{"completedIndexes":%q}}`, list[1:])
	}, "status")
	// Fewer completions drop the indexes beyond them.
	return oversize{job, func() { job.Patch(x.T, "spec: {completions: 1, parallelism: 1}") }, job.Shows("{.status.active}{.status.completedIndexes}", "1")}
}

// wideService has many ports, and pods that differ in their numbers, so that its Endpoints repeat them all for each pod.
func (x *trial) wideService(name string) oversize {
	const ports, pods = 400, 11
	list := func(item func(port int) string) string {
		var all []string
		for port := range ports {
			all = append(all, item(port))
		}
		return strings.Join(all, ", ")
	}
	protocol := strings.Repeat(strings.Repeat("a", 61)+".", 4) + "com/" + strings.Repeat("a", 63)
	spec := list(func(port int) string {
		return fmt.Sprintf("{name: p%062d, port: %d, targetPort: t%[1]d, appProtocol: %[3]s}", port, 1000+port, protocol)
	})
	service := scene.Create(x.T, x.c, x.ns, "{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {selector: {wide: %[1]s}, ports: [%s]}}", name, spec)
	for i := range pods {
		scene.Create(x.T, x.c, x.ns, `{apiVersion: v1, kind: Pod, metadata: {generateName: wide-, labels: {wide: %s}},
  spec: {containers: [{name: app, image: app, ports: [%s]}]}}`, name, list(func(port int) string {
			return fmt.Sprintf("{name: t%d, containerPort: %d}", port, 1000+i*ports+port)
		}))
	}
	return oversize{service, func() { service.Patch(x.T, "spec: {ports: [{name: only, port: 80}]}") }, func() error {
		e, err := x.c.Client.CoreV1().Endpoints(x.ns).Get(x.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return lab.Want(len(e.Subsets) == 1 && len(e.Subsets[0].Addresses) == pods, "%d subsets", len(e.Subsets))
	}}
}
