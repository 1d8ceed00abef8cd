// Bench measures the memory and the cloud calls of upstream's host and of minikcm's, with one provider.
// Each gets a fresh cluster and a fresh cloud, and goes through the same story.
package main

import (
	"flag"
	"log"
	"os"
	"time"

	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/test/cloud/rig"
)

type settings struct {
	nodes, balancers, churn int
	quiet                   time.Duration
	informer                bool
}

func main() {
	var s settings
	flag.IntVar(&s.nodes, "nodes", 1000, "nodes in the cluster")
	flag.IntVar(&s.balancers, "balancers", 200, "Services of type LoadBalancer")
	flag.IntVar(&s.churn, "churn", 10, "nodes that join, one every three seconds, while as many leave")
	flag.DurationVar(&s.quiet, "quiet", 45*time.Second, "the length of the quiet spell; addresses are refreshed every five minutes")
	flag.BoolVar(&s.informer, "informer", false, "the provider uses a node informer of client-go, as AWS's does")
	flag.Parse()
	klog.SetLogger(klog.New(nil))
	log.SetFlags(log.Ltime)
	if s.churn < 1 || s.nodes < 2*s.churn+2 || s.nodes+s.churn > 4096 || s.balancers < 1 || s.balancers > 2500 || s.quiet < time.Second {
		log.Fatal("there must be 1 to 2,500 balancers, some churn, well over twice as many nodes but at most 4,096, and a quiet second")
	}

	// Both are built before either is measured.
	rig.Upstream.Path()
	rig.Ours.Path()
	upstream := measure(rig.Upstream, s, "--kube-api-qps=5000", "--kube-api-burst=5000")
	ours := measure(rig.Ours, s)
	report(os.Stdout, s, upstream, ours)
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
