// Bench measures controller managers side by side. They take turns on one populated cluster, for several rounds:
// upstream on its defaults, upstream with its rate limit lifted, minikcm on its defaults, and a floor that is no manager.
package main

import (
	"bufio"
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

// The contenders. The baseline is the other build of minikcm that -baseline adds.
const (
	throttled   = "upstream"
	unthrottled = "upstream-unthrottled"
	subject     = "minikcm"
	baseline    = "baseline"
)

var (
	defaultSteps = []string{"empty", "footprint", "latency", "rollout", "bulk", "namespaces", "failover"}
	allSteps     = append(slices.Clone(defaultSteps), "inspect", "bystander")
)

type contender struct {
	name, bin string
	flags     []string
}

// available lists the contenders that can run here.
func available(otherBuild string) (all []contender) {
	if lab.HasUpstream() {
		all = []contender{
			{throttled, lab.Upstream(), nil},
			{unthrottled, lab.Upstream(), []string{"--kube-api-qps=5000", "--kube-api-burst=5000"}},
		}
	} else {
		log.Print("kube-controller-manager is not installed, so there is nothing to compare with: see docs/testing.md")
	}
	if !lab.OnUpstream() {
		all = append(all, contender{subject, lab.Subject(), nil})
	}
	if otherBuild != "" {
		if _, err := exec.LookPath(otherBuild); err != nil {
			log.Fatalf("-baseline: %v", err)
		}
		all = append(all, contender{baseline, otherBuild, nil})
	}
	return append(all, contender{floorName, floorProgram(), nil})
}

// choose parses a flag that picks from a list.
func choose(flagName, value string, valid []string) []string {
	chosen := strings.Split(value, ",")
	for _, name := range chosen {
		if !slices.Contains(valid, name) {
			log.Fatalf("-%s: %q is not one of %s", flagName, name, strings.Join(valid, ", "))
		}
	}
	return chosen
}

// settings are the flags that may change between the runs on one cluster.
type settings struct {
	managers, steps, baseline, json, profiles string
	rounds                                    int
}

func (s *settings) declare(flags *flag.FlagSet) {
	all := strings.Join([]string{throttled, unthrottled, subject, baseline, floorName}, ",")
	flags.StringVar(&s.managers, "managers", "", "some of "+all+" (default all)")
	flags.StringVar(&s.baseline, "baseline", "", "the absolute path of another build of "+subject+", to measure as well")
	flags.StringVar(&s.steps, "steps", strings.Join(defaultSteps, ","), "some of "+strings.Join(allSteps, ","))
	flags.IntVar(&s.rounds, "rounds", 3, "how many turns each manager gets")
	flags.StringVar(&s.json, "json", "", "also write each round's figures to this file")
	flags.StringVar(&s.profiles, "profiles", "", "write heap and CPU profiles and tallies of requests to this folder; the figures then suffer")
}

func (s *settings) resolve() (contenders []contender, steps []string) {
	if s.rounds < 1 {
		log.Fatalf("-rounds: %d is less than one", s.rounds)
	}
	contenders = available(s.baseline)
	if s.managers != "" {
		var names []string
		for _, c := range contenders {
			names = append(names, c.name)
		}
		names = choose("managers", s.managers, names)
		contenders = slices.DeleteFunc(contenders, func(c contender) bool { return !slices.Contains(names, c.name) })
	}
	return contenders, choose("steps", s.steps, allSteps)
}

func main() {
	var s settings
	s.declare(flag.CommandLine)
	pods := flag.Int("pods", 10000, "pods in the cluster: 20 an application, 50 a node")
	stay := flag.Bool("stay", false, "keep the cluster, and run again for each line of flags on standard input, such as: -steps rollout")
	growth := flag.Bool("growth", false, "in place of the comparison, run "+subject+" on simulated clusters of awkward sizes and shapes")
	shape := flag.String("shape", "", "with -growth, only the clusters whose name contains this")
	fleet := flag.Int("fleet", 0, "in place of the comparison, measure examples/fleet with this many empty clusters, such as 50")
	flag.Parse()
	klog.SetLogger(klog.New(nil))
	log.SetFlags(log.Ltime)
	if *pods < replicas {
		log.Fatalf("-pods: %d is less than one application of %d", *pods, replicas)
	}
	contenders, steps := s.resolve()

	log.Print("starting etcd and kube-apiserver")
	b := &bench{Cluster: lab.Start(), profiles: s.profiles}
	defer b.Stop()
	if *growth {
		b.growth(*shape)
		return
	}
	if *fleet > 0 {
		b.fleet(*fleet)
		return
	}
	if slices.Contains(steps, "empty") {
		b.empty(contenders, s.rounds)
	}
	if len(steps) > 1 || steps[0] != "empty" || *stay {
		b.who = builder()
		b.step("populating", func() { b.populate(*pods) })
	}
	b.compare(s)
	for lines := bufio.NewScanner(os.Stdin); *stay && lines.Scan(); {
		b.compareAgain(strings.Fields(lines.Text()))
	}
}

// compareAgain outlives a failed step, since the cluster has taken minutes to populate.
func (b *bench) compareAgain(args []string) {
	defer func() {
		if cause := recover(); cause != nil {
			log.Print("the run has failed: ", cause)
			if b.manager != nil {
				b.manager.Kill()
			}
		}
	}()
	var s settings
	flags := flag.NewFlagSet("", flag.PanicOnError)
	s.declare(flags)
	check(flags.Parse(args))
	b.results, b.profiles = results{}, s.profiles
	b.compare(s)
}

// builder returns the manager that populates the cluster. That is upstream if it is installed, so that minikcm takes over its objects.
func builder() contender {
	all := available("")
	return all[slices.IndexFunc(all, func(c contender) bool { return c.name != throttled })]
}

// compare gives each contender a turn in each round, and prints the figures.
func (b *bench) compare(s settings) {
	contenders, steps := s.resolve()
	steps = slices.DeleteFunc(steps, func(step string) bool { return step == "empty" })
	for b.round = 0; b.round < s.rounds && len(steps) > 0; b.round++ {
		// The order turns round, so that none always follows the same other.
		order := slices.Clone(contenders)
		if b.round%2 == 1 {
			slices.Reverse(order)
		}
		b.measureBackground()
		for _, b.who = range order {
			b.turn(steps)
		}
	}
	b.print(os.Stdout, contenders)
	if s.json != "" {
		check(os.WriteFile(s.json, must(json.MarshalIndent(b.values, "", " ")), 0o600))
	}
}
