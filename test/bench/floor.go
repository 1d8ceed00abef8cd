package main

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
)

// floorName is the contender that is no manager, and the namespace in which it works.
const floorName = "floor"

var floorProgram = sync.OnceValue(func() string {
	bin := filepath.Join(lab.Root(), "bin", "bench-floor")
	build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", bin, "./bench/floor")
	build.Dir, build.Stderr = filepath.Join(lab.Root(), "test"), os.Stderr
	check(build.Run())
	return bin
})

// watchedWhole are the kinds of the benchmark's cluster of which a manager needs more than the metadata.
var watchedWhole = []string{"pods", "nodes", "services", "endpoints", "endpointslices", "deployments", "replicasets", "leases"}

// floorTurn measures the floor in those of the steps that it has.
func (b *bench) floorTurn(steps []string) {
	cmd := exec.Command(b.who.bin, b.floorFlags()...)
	commands := must(cmd.StdinPipe())
	awaitDone := func(step string) {
		await(time.Second/20, func() bool {
			if _, exited := b.manager.Wait(time.Millisecond); exited {
				panic("the floor has failed:\n" + b.manager.LogTail(5))
			}
			return strings.Contains(b.manager.Log(), "done: "+step)
		})
	}
	began, servers := time.Now(), b.serversCPU()
	b.manager = &lab.Manager{Process: b.Spawn(cmd)}
	defer b.manager.Kill()
	awaitDone("start")
	b.record(firstRepair, time.Since(began).Seconds())
	if slices.Contains(steps, "footprint") {
		b.footprint(began, servers)
	}
	if !slices.Contains(steps, "rollout") && !slices.Contains(steps, "bulk") {
		return
	}
	// The rollout replaces pods that the scale-up has made, so the floor always takes all three.
	for _, step := range []struct{ command, name string }{{"scale", scaleUp}, {"rollout", rolloutOf(500)}, {"cascade", cascade}} {
		b.cost(step.name, func() {
			must(fmt.Fprintln(commands, step.command))
			awaitDone(step.command)
		})
	}
	b.awaitPods(b.pods)
}

func (b *bench) floorFlags() []string {
	var whole, metadata []string
	for _, group := range must(b.Client.Discovery().ServerPreferredResources()) {
		prefix := "/apis"
		if group.GroupVersion == corev1.SchemeGroupVersion.String() {
			prefix = "/api"
		}
		for _, resource := range slices.DeleteFunc(group.APIResources, unwatched) {
			if slices.Contains(watchedWhole, resource.Name) {
				whole = append(whole, path.Join(prefix, group.GroupVersion, resource.Name))
			} else {
				metadata = append(metadata, path.Join(prefix, group.GroupVersion, resource.Name))
			}
		}
	}
	// The second group puts its requests in the audit log.
	kubeconfig := b.Kubeconfig("floor.conf", b.Addr(), floorName, "system:masters", "system:serviceaccounts:kube-system")
	return []string{
		"-kubeconfig", kubeconfig, "-template", b.Write("floor.template", must(new(template(floorName, "app")).Marshal())),
		"-whole", strings.Join(whole, " "), "-metadata", strings.Join(metadata, " "),
	}
}

func unwatched(resource metav1.APIResource) bool {
	return !slices.Contains(resource.Verbs, "watch") || resource.Name == "events"
}
