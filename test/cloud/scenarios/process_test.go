package scenarios

import (
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/test/cloud/provider"
	"github.com/minikcm/minikcm/test/cloud/rig"
	"github.com/minikcm/minikcm/test/lab"
)

// electing turns leader election on, with a Lease that is short and yet outlasts a busy machine's pauses.
var electing = []string{
	"--leader-elect=true", "--leader-elect-lease-duration=10s", "--leader-elect-renew-deadline=8s", "--leader-elect-retry-period=500ms",
}

func (s *stage) expectFailure(host *rig.Host, phrases ...string) {
	s.T.Helper()
	if code, exited := host.Wait(lab.Patience); !exited || code == 0 {
		s.T.Fatalf("the host should have failed: exited is %v, and the status is %d", exited, code)
	}
	for _, phrase := range phrases {
		if !strings.Contains(host.Log(), phrase) {
			s.T.Errorf("the host's output does not say %q", phrase)
		}
	}
}

func TestBadInputStopsTheStart(t *testing.T) {
	s := newStage(t)
	s.addNode("a")
	for name, test := range map[string]struct {
		config     provider.Config
		flag, says string
	}{
		"an unknown provider":       {flag: "--cloud-provider=nimbus", says: "nimbus"},
		"no provider":               {flag: "--cloud-provider=", says: "--cloud-provider"},
		"a missing configuration":   {flag: "--cloud-config=" + s.Path("absent.json"), says: "absent.json"},
		"a malformed configuration": {flag: "--cloud-config=" + s.Write("malformed.json", []byte("[Global]")), says: "is malformed"},
		"no configuration":          {flag: "--cloud-config=", says: "needs a configuration"},
		"no cluster ID":             {config: provider.Config{NoClusterID: true}, flag: "--v=0", says: "--allow-untagged-cloud"},
		"an unknown loop":           {flag: "--controllers=weather", says: "weather"},
	} {
		s.step(name, func(s *stage) {
			s.config = test.config
			s.expectFailure(s.start(test.flag), test.says)
		})
	}
	s.ExpectValue("the number of calls to the cloud", 0, s.calls("", "")())

	s.step("a malformed range", func(s *stage) { s.expectFailure(s.start("--cluster-cidr=10.128.0.0/99"), "10.128.0.0/99") })
	s.step("routes without a range", func(s *stage) { s.expectFailure(s.start("--cluster-cidr=")) })
	s.step("the flags that allow an untagged cloud and no range", func(s *stage) {
		s.config.NoClusterID = true
		s.addNode("b")
		s.start("--allow-untagged-cloud", "--cluster-cidr=", "--configure-cloud-routes=false")
		s.awaitInitialized("b")
	})
}

func help(t *testing.T, program rig.Program) string {
	return string(lab.OK(exec.CommandContext(t.Context(), program.Path(), "--help").CombinedOutput())(t))
}

// The default port is read from the help, since another program on the machine may hold it.
func TestTheDefaultsAreUpstreams(t *testing.T) {
	text := help(t, rig.Subject())
	for flag, value := range map[string]string{
		"secure-port": "10258", "leader-elect": "true", "leader-elect-resource-name": leaseName,
		"leader-elect-resource-namespace": "kube-system", "cluster-name": "kubernetes", "configure-cloud-routes": "true",
		"route-reconciliation-period": "10s", "node-status-update-frequency": "5m", "node-monitor-period": "5s",
	} {
		// Ours prints a default after an equals sign, and upstream's in brackets.
		found := regexp.MustCompile(`(?ms)^ +--` + flag + `(?:=(\S+)|\s.*?\(default "?([^)"]*))`).FindStringSubmatch(text)
		if found == nil || strings.Replace(found[1]+found[2], "m0s", "m", 1) != value {
			t.Errorf("the default of --%s should be %s: the help says %q", flag, value, found)
		}
	}
}

func TestEachOfUpstreamsFlagsIsKnown(t *testing.T) {
	flags := regexp.MustCompile(`(?m)^ +(?:-., )?(--[a-z0-9-]+)`).FindAllStringSubmatch(help(t, rig.Upstream), -1)
	if len(flags) < 50 {
		t.Fatalf("upstream's help lists only %d flags", len(flags))
	}
	t.Parallel()
	for _, flag := range flags {
		// Flags are parsed in order, so the last one keeps the host from starting.
		out, _ := exec.CommandContext(t.Context(), rig.Subject().Path(), flag[1]+"=1", "--no-such-flag").CombinedOutput()
		if strings.Contains(string(out), "unknown flag: "+flag[1]) {
			t.Errorf("%s is unknown", flag[1])
		}
	}
}

func TestOnlyTheLeaderCallsTheCloud(t *testing.T) {
	s := newStage(t)
	s.addNode("a")
	leader := s.start(electing...)
	s.awaitInitialized("a")
	leases := s.Client.CoordinationV1().Leases(metav1.NamespaceSystem)
	lab.OK(leases.Get(t.Context(), leaseName, metav1.GetOptions{}))(t)

	standby := s.start(electing...)
	for _, host := range []*rig.Host{leader, standby} {
		for _, path := range []string{"/healthz", "/metrics"} {
			s.Eventually(host.Caller+" serves "+path, func() error {
				_, err := s.Page(host.Manager, path)
				return err
			})
		}
	}
	s.addService("web")
	s.awaitServed("web")
	for _, call := range s.cloud.Calls("", "") {
		s.ExpectValue("the caller of "+string(call.Method), leader.Caller, call.Caller)
	}

	// Somebody else takes the Lease, and never renews it.
	s.whileFrozen(leader, func() {
		taken := `{"spec":{"holderIdentity":"another","renewTime":"` + time.Now().UTC().Format(metav1.RFC3339Micro) + `"}}`
		lab.OK(leases.Patch(t.Context(), leaseName, types.MergePatchType, []byte(taken), metav1.PatchOptions{}))(t)
	})
	s.expectFailure(leader)
	s.addNode("b")
	s.awaitInitialized("b")
	var callers []string
	for _, call := range s.cloud.Calls(provider.Initialize, "") {
		callers = append(callers, call.Caller)
	}
	s.ExpectValue("the callers of Initialize", []string{leader.Caller, standby.Caller}, callers)
}

func TestSIGTERMEndsAHostWhoseProviderHangs(t *testing.T) {
	s := newStage(t)
	s.config.IgnoreContext = true
	s.cloud.Inject(fault{Method: provider.EnsureBalancer, Hang: true})
	s.addService("web")
	host := s.start()
	s.awaitCalls(1, provider.EnsureBalancer, "web")
	host.Signal(syscall.SIGTERM)
	// A pod has thirty seconds by default.
	if _, exited := host.Wait(30 * time.Second); !exited {
		t.Error("the host still runs")
	}
}
