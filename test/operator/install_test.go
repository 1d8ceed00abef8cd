package operator

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

// configuration keeps every port of the operator on loopback, and gives it a certificate from the lab's authority.
const configuration = `
apiVersion: config.jobset.x-k8s.io/v1alpha1
kind: Configuration
leaderElection: {leaderElect: false}
internalCertManagement: {enable: false}
webhook: {host: 127.0.0.1, port: %d, certDir: %q}
metrics: {bindAddress: "0"}
health: {healthProbeBindAddress: "0"}
`

// webhookService matches the Service that a webhook names, and captures its path.
var webhookService = regexp.MustCompile(`service:\n(?: +(?:name|namespace): \S+\n)+ +path: (\S+)`)

// install runs the operator until the test ends, with its own CRD and webhooks, and returns when those webhooks answer.
func install(t *testing.T, c *lab.Cluster, program, manifests string) {
	c.Do(t, "default", "create", "-f", filepath.Join(manifests, "crd", "bases"))
	lab.Eventually(t, "JobSets are served", func() error {
		answer, err := c.Kubectl("", "get", "jobsets")
		return lab.Want(err == nil, "%q", answer)
	})

	port := lab.FreePort()
	certificate, key := c.CA.Issue("jobset")
	c.Write("tls.crt", certificate)
	c.Write("tls.key", key)
	config := c.Write("jobset.yaml", fmt.Appendf(nil, configuration, port, c.Dir))
	cmd := exec.Command(program, "--config="+config, "--kubeconfig="+c.Path("admin.conf"))
	// It inherits no environment, so that no proxy or cloud setting of the user's can lead it off loopback.
	cmd.Env = []string{"HOME=" + c.Dir}
	operator := c.Spawn(cmd)
	t.Cleanup(func() {
		operator.Kill()
		if t.Failed() {
			t.Logf("The operator's log ends:\n%s", operator.LogTail(15))
		}
	})

	// A Service leads nowhere in a simulation, so each webhook gets a URL, as it does in envtest.
	webhooks := lab.OK(os.ReadFile(filepath.Join(manifests, "webhook", "manifests.yaml")))(t)
	direct := fmt.Sprintf("url: https://127.0.0.1:%d$1\n    caBundle: %s", port, base64.StdEncoding.EncodeToString(c.CA.CertPEM))
	c.Apply(t, "default", webhookService.ReplaceAllString(string(webhooks), direct))

	invalid := jobSet("successPolicy: {operator: All, targetReplicatedJobs: [absent]}")
	lab.Within(t, lab.Startup, "the operator's webhook refuses a JobSet that waits for a Job that it lacks", func() error {
		answer, _ := c.Kubectl(invalid, "create", "--dry-run=server", "-f", "-")
		return lab.Want(strings.Contains(answer, "invalid replicatedJob name"), "%q", answer)
	})
}
