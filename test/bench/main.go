// Bench measures controller managers side by side, one after the other on one populated cluster:
// upstream on its defaults, upstream with its rate limit lifted, and minikcm on its defaults.
package main

import (
	"encoding/json"
	"flag"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"

	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/test/lab"
)

// subject names the manager under test.
const subject = "minikcm"

// baseline names the other build of minikcm that -baseline adds.
const baseline = "baseline"

var allSteps = []string{"footprint", "inspect", "latency", "rollout", "bulk", "bystander", "failover"}

type contender struct {
	name, bin string
	flags     []string
}

// available lists the managers that can run here. The last of upstream's is the quickest.
func available() (all []contender) {
	if lab.HasUpstream() {
		all = []contender{
			{"upstream", lab.Upstream(), nil},
			{"upstream-unthrottled", lab.Upstream(), []string{"--kube-api-qps=5000", "--kube-api-burst=5000"}},
		}
	} else {
		log.Print("kube-controller-manager is not installed, so there is nothing to compare with: see docs/testing.md")
	}
	if !lab.OnUpstream() {
		all = append(all, contender{subject, lab.Subject(), nil})
	}
	return all
}

// choose parses a flag that picks from a list. Empty picks everything.
func choose(flagName, value string, valid []string) []string {
	if value == "" {
		return valid
	}
	chosen := strings.Split(value, ",")
	for _, name := range chosen {
		if !slices.Contains(valid, name) {
			log.Fatalf("-%s: %q is not one of %s", flagName, name, strings.Join(valid, ", "))
		}
	}
	return chosen
}

func main() {
	pods := flag.Int("pods", 10000, "pods in the cluster: 20 an application, 50 a node")
	who := flag.String("managers", "", "some of upstream,upstream-unthrottled,"+subject+","+baseline+" (default all)")
	other := flag.String("baseline", "", "the absolute path of another build of "+subject+", to measure as well")
	only := flag.String("steps", "", "some of "+strings.Join(allSteps, ",")+" (default all)")
	out := flag.String("json", "", "also write the figures to this file")
	profiles := flag.String("profiles", "", "write heap and CPU profiles and tallies of requests to this folder; the figures then suffer")
	growth := flag.Bool("growth", false, "in place of the comparison, run "+subject+" on simulated clusters of awkward sizes and shapes")
	shape := flag.String("shape", "", "with -growth, only the clusters whose name contains this")
	flag.Parse()
	klog.SetLogger(klog.New(nil))
	log.SetFlags(log.Ltime)
	if *pods < replicas {
		log.Fatalf("-pods: %d is less than one application of %d", *pods, replicas)
	}
	steps, contenders := choose("steps", *only, allSteps), available()
	builder := contenders[min(1, len(contenders)-1)]
	if *other != "" {
		if _, err := exec.LookPath(*other); err != nil {
			log.Fatalf("-baseline: %v", err)
		}
		contenders = append(contenders, contender{baseline, *other, nil})
	}
	var names []string
	for _, c := range contenders {
		names = append(names, c.name)
	}
	names = choose("managers", *who, names)
	contenders = slices.DeleteFunc(contenders, func(c contender) bool { return !slices.Contains(names, c.name) })

	log.Print("starting etcd and kube-apiserver")
	b := &bench{Cluster: lab.Start(), profiles: *profiles, results: results{values: map[string]map[string]float64{}}}
	defer b.Stop()
	if *growth {
		b.growth(*shape)
		return
	}
	for _, b.who = range contenders {
		b.step("empty cluster", b.empty)
	}
	b.who = builder
	b.step("populating", func() { b.populate(*pods) })
	for _, b.who = range contenders {
		b.measure(steps)
	}
	b.print(contenders)
	if *out != "" {
		check(os.WriteFile(*out, must(json.MarshalIndent(b.values, "", " ")), 0o600))
	}
}
