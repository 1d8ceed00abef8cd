package options

import (
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
)

func TestALeaderDescribesItselfWithoutPaths(t *testing.T) {
	f := New()
	err := f.Parse(strings.Fields("--master=https://u:secret@host --root-ca-file=ca.crt --controllers=*,-job --pod-eviction-timeout=30s"))
	equal(t, "the error", err, nil)
	equal(t, "the description", f.describe(), `{"flags":["--controllers=*,-job","--pod-eviction-timeout=30s"],"version":"0.2.0"}`)
}

func TestFollow(t *testing.T) {
	leader := strings.Fields("kube-controller-manager -v 2 --newer=1 --root-ca-file=absent --controllers=*,-node-lifecycle " +
		"--pod_eviction_timeout 30s --feature-gates=HPAScaleToZero=false")
	for own, want := range map[string]time.Duration{"": 30 * time.Second, "--pod-eviction-timeout=1m": time.Minute} {
		f := New()
		equal(t, "the error of parsing", f.Parse(strings.Fields(own)), nil)
		idle := must(f.Follow(leader))
		must(f.ConfigFor(&rest.Config{}, 0))
		equal(t, "the timeout", *f.loops.TaintEviction.DefaultToleration, want)
		if !slices.Contains(idle, nodeLifecycleLoop) || slices.Contains(idle, taintEvictionLoop) || !f.runs(nodeLifecycleLoop) {
			t.Errorf("the leader's choice of loops should be told and not taken over, but the idle ones are %v", idle)
		}
	}
	f := New()
	if _, err := f.Follow([]string{"--pod-eviction-timeout=30s", "--node-eviction-rate=fast"}); err == nil || len(f.Tuning()) > 0 {
		t.Errorf("a bad command line gives %v, and the flags %v", err, f.Tuning())
	}
}

func TestOmissions(t *testing.T) {
	f := New()
	equal(t, "the error", f.Parse([]string{"--controllers=*,-garbage-collector", "--feature-gates=HPAScaleToZero=false"}), nil)
	must(f.ConfigFor(&rest.Config{}, 0))
	equal(t, "the omissions", f.Omissions(), []string{
		signingLoop + " is left out: it needs --cluster-signing-cert-file and --cluster-signing-key-file",
		ipamLoop + " is left out: it needs --allocate-node-cidrs",
		tokenLoop + " is left out: it needs --service-account-private-key-file",
		"--controllers leaves out 1 of the default loops: garbage-collector",
		"these feature gates bear on the loops: HPAScaleToZero=false",
	})
}
