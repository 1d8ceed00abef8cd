package scenarios

import (
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	cloudprovider "k8s.io/cloud-provider"

	"github.com/minikcm/minikcm/test/cloud/provider"
	"github.com/minikcm/minikcm/test/cloud/rig"
	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// says runs one of our host's commands, and requires its status and some phrases in its output.
func (s *stage) says(args []string, status int, phrases ...string) {
	s.T.Helper()
	command := exec.CommandContext(s.T.Context(), rig.Ours.Path(), args...)
	out, err := command.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		lab.Must(s.T, err)
	}
	missing := slices.DeleteFunc(phrases, func(phrase string) bool { return strings.Contains(string(out), phrase) })
	if got := command.ProcessState.ExitCode(); got != status || len(missing) > 0 {
		s.T.Errorf("%s should exit with %d and say %q, but exits with %d and says:\n%s", args[:2], status, missing, got, out)
	}
}

// asking makes a command line that reads the cluster as an administrator whose requests are in the audit log.
func (s *stage) asking(command string, flags ...string) []string {
	conf := s.Kubeconfig("inspector.conf", s.Addr(), "inspector", "system:masters", "system:serviceaccounts:kube-system")
	return slices.Concat(strings.Fields(command), []string{"--kubeconfig=" + conf}, flags)
}

func TestPlanAndExplainChangeNothing(t *testing.T) {
	onlyOurs(t)
	s := newStage(t)
	s.addHealthy(2)
	s.addNode("leaving", initialized)
	s.addService("old")
	s.addService("steady")
	host := s.start()
	s.awaitServed("old", "steady")
	for _, name := range []string{"healthy-0", "healthy-1", "leaving"} {
		s.Await("node/"+name, network, routed)
		s.Await("node/"+name, "{.status.addresses[0].type}", "InternalIP")
	}
	s.kill(host)
	flags := rig.ProviderFlags(s.Cluster, s.cloud, provider.Config{Caller: "inspector", Clientset: true, NodeInformer: true})
	began, identities := time.Now(), s.identities()
	s.says(s.asking("plan", flags...), 0)

	s.Delete("svc/old")
	s.Delete("node/leaving")
	s.addService("new")
	s.addNode("fresh")
	s.register("lost", initialized, silent)
	s.says(s.asking("plan", flags...), 2,
		"delete loadbalancer/old", "create loadbalancer/new", "delete cloudroute/leaving", "create cloudroute/fresh", "patch node/fresh")
	s.says(s.asking("explain service/new", flags...), 0, "balancer")
	s.says(s.asking("explain service/old", flags...), 0, "balancer")
	s.says(s.asking("explain node/fresh", flags...), 0, "initialized")
	s.register("stranger")
	s.says(s.asking("explain node/stranger", flags...), 0, "instance")
	s.says(s.asking("explain node/lost", flags...), 0, "instance")
	s.says(s.asking("explain node/absent", flags...), 1)
	s.says(s.asking("status"), 2, leaseName)

	reads := 0
	for _, call := range s.cloud.Calls("", "") {
		if call.Caller == "inspector" {
			lab.Must(t, lab.Want(!call.Method.Changes(), "a call of %s for %q", call.Method, call.Subject))
			reads++
		}
	}
	lab.Must(t, lab.Want(reads > 0, "no call to the cloud at all"))
	s.ExpectValue("the balancers' and routes' identities", identities, s.identities())
	writes := scene.Where(s.Requests(began), func(r lab.Request) bool { return r.IsWrite() && r.User.Username == "inspector" })
	s.ExpectValue("the writes to the API server", "[]", writes)
}

func TestTheRecordNamesNodesBalancersAndRoutes(t *testing.T) {
	onlyOurs(t)
	s := newStage(t)
	s.addHealthy(2)
	lost := s.register("lost", initialized, silent)
	s.addService("web")
	s.cloud.SetRoutes(cloudprovider.Route{Name: "stray", TargetNode: "unknown", DestinationCIDR: "10.128.9.0/24"})
	host := s.start()
	s.awaitServed("web")
	s.Delete("svc/web")

	for _, phrases := range [][]string{
		{`object="loadbalancer/default/web"`, `loop="service-lb-controller"`, `cause="service/default/web"`},
		{`object="cloudroute/unknown"`, `loop="node-route-controller"`},
		{`object="node/lost"`, `loop="cloud-node-lifecycle-controller"`, string(lost.UID)},
		{`object="cloudroute/lost"`, `loop="node-route-controller"`, `cause="node/lost"`},
	} {
		s.Eventually("the record has a line with "+strings.Join(phrases, " "), func() error {
			lines := scene.Where(strings.Split(host.Log(), "\n"), func(line string) bool {
				return strings.Contains(line, `"Destructive write" action="delete"`) &&
					!slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(line, phrase) })
			})
			return lab.Want(len(lines) == 1, "%d such lines", len(lines))
		})
	}
	log := "--log=" + host.LogFile
	s.says(s.asking("why node/lost", log), 0, "node/lost", "cloud-node-lifecycle-controller")
	s.says(s.asking("why loadbalancer/web -n default", log), 0, "service/web", "service-lb-controller")
	s.says(s.asking("why cloudroute/lost", log), 0, "cloud-node-lifecycle-controller", "node-route-controller")
}
