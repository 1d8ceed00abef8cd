// Soak keeps one manager under churn, in rounds that use ever-new names, and fails if anything in it keeps growing.
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"testing"
	"time"

	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/test/lab"
)

var (
	duration = flag.Duration("duration", time.Hour, "how long to go on; the first quarter is the warm-up")
	pace     = flag.Duration("pace", 20*time.Second, "the least time from one round to the next")
	profiles = flag.String("profiles", "", "write heap profiles to this folder, after the warm-up and at the end")
)

// It runs as a test, so that it can use the scenarios' vocabulary.
func main() {
	klog.SetLogger(klog.New(nil))
	testing.Main(regexp.MatchString, []testing.InternalTest{{Name: "Soak", F: soak}}, nil, nil)
}

func soak(t *testing.T) {
	c := lab.Private(t)
	c.StartScheduler()
	c.Nodes.Heartbeat = 10 * time.Second
	c.Nodes.Add("lasting", nil)
	m := c.Manage(t, "--leader-elect=true", "--controllers=*,bootstrapsigner,tokencleaner", "--allocate-node-cidrs", "--cluster-cidr=10.128.0.0/16")
	c.Namespace(t)

	var warm []sample
	began, next := time.Now(), time.Tick(*pace)
	for n := 1; time.Since(began) < *duration; n++ {
		churn(t, c, fmt.Sprint("soak-", n))
		<-next
		s := measure(t, c, m)
		fmt.Printf("%8s  round %3d  %s\n", time.Since(began).Round(time.Second), n, s)
		if time.Since(began) < *duration/4 {
			continue
		}
		if warm = append(warm, s); len(warm) == 1 {
			keepProfile(t, c, m, "warm")
		}
	}
	keepProfile(t, c, m, "end")
	fmt.Printf("The manager used %s of CPU.\n", m.CPU())
	lab.Must(t, judge(os.Stdout, warm))
}

func keepProfile(t *testing.T, c *lab.Cluster, m *lab.Manager, name string) {
	if *profiles != "" {
		lab.Must(t, os.MkdirAll(*profiles, 0o700))
		lab.Must(t, os.WriteFile(*profiles+"/"+name+".pprof", lab.OK(c.Page(m, heapPage))(t), 0o600))
	}
}
