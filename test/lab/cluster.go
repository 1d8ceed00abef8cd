// Package lab runs a real etcd and kube-apiserver on loopback, with simulated
// nodes, and starts any controller manager against them as a black box.
package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Cluster is a control plane with no controller manager, set up as kubeadm does:
// RBAC and Node authorization, bootstrap tokens, a front proxy.
type Cluster struct {
	Dir       string // ca.crt, ca.key, sa.key, admin.conf, controller-manager.conf, logs
	CA        *CA
	Config    *rest.Config // cluster admin
	Client    kubernetes.Interface
	Dynamic   dynamic.Interface
	Nodes     *Nodes
	APIServer *Process

	etcd    *Process
	addr    string
	apiArgs []string
	peers   []*Peer
	serial  atomic.Int32
	ctx     context.Context
	cancel  context.CancelFunc
	janitor *janitor
	audit   auditLog

	mu    sync.Mutex
	procs []*Process
}

// Start brings a cluster up. It panics if the control plane does not start.
func Start(apiServerFlags ...string) *Cluster {
	c := &Cluster{Dir: must(os.MkdirTemp("", "lab-")), CA: NewCA("kubernetes")}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.janitor = newJanitor(c.Dir, keepFiles())
	port := FreePort()
	c.addr = fmt.Sprintf("127.0.0.1:%d", port)

	etcd := c.startStore()

	frontProxy := NewCA("front-proxy-ca")
	proxyCrt, proxyKey := frontProxy.Issue("front-proxy-client")
	crt, key := c.CA.Issue("kube-apiserver")
	_, saKey := newKey()
	c.Write("ca.key", c.CA.KeyPEM)
	c.apiArgs = append([]string{
		"--etcd-servers=" + etcd, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1",
		fmt.Sprint("--secure-port=", port), "--endpoint-reconciler-type=none",
		"--tls-cert-file=" + c.Write("apiserver.crt", crt), "--tls-private-key-file=" + c.Write("apiserver.key", key),
		"--client-ca-file=" + c.Write("ca.crt", c.CA.CertPEM),
		"--service-account-issuer=https://kubernetes.default.svc.cluster.local",
		"--service-account-key-file=" + c.Write("sa.key", saKey), "--service-account-signing-key-file=" + c.Path("sa.key"),
		"--service-cluster-ip-range=10.96.0.0/12,fd00:96::/112", "--allow-privileged=true",
		"--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction", "--enable-bootstrap-token-auth=true",
		"--requestheader-client-ca-file=" + c.Write("front-proxy-ca.crt", frontProxy.CertPEM),
		"--requestheader-allowed-names=front-proxy-client", "--requestheader-username-headers=X-Remote-User",
		"--requestheader-group-headers=X-Remote-Group", "--requestheader-extra-headers-prefix=X-Remote-Extra-",
		"--proxy-client-cert-file=" + c.Write("front-proxy.crt", proxyCrt), "--proxy-client-key-file=" + c.Write("front-proxy.key", proxyKey),
		"--audit-policy-file=" + c.Write("audit.yaml", []byte(auditPolicy)), "--audit-log-path=" + c.Path("audit.log"), "--audit-log-maxsize=4000",
	}, apiServerFlags...)

	c.Kubeconfig("controller-manager.conf", c.addr, "system:kube-controller-manager")
	c.Config = must(clientcmd.BuildConfigFromFlags("", c.Kubeconfig("admin.conf", c.addr, "admin", "system:masters")))
	c.Config.QPS, c.Config.WarningHandler = -1, rest.NoWarnings{}
	c.Dynamic = dynamic.NewForConfigOrDie(c.Config)
	protobuf := rest.CopyConfig(c.Config)
	protobuf.ContentType = runtime.ContentTypeProtobuf
	c.Client = kubernetes.NewForConfigOrDie(protobuf)
	c.StartAPIServer()
	c.Nodes = newNodes(c.ctx, c.Client)
	return c
}

// StartAPIServer starts the API server (again, after APIServer.Kill) and waits until it is ready.
func (c *Cluster) StartAPIServer() { c.APIServer = c.runAPIServer(c.Client, c.apiArgs) }

// runAPIServer returns once the server has told client that it is ready.
func (c *Cluster) runAPIServer(client kubernetes.Interface, args []string) *Process {
	cmd := exec.Command(Tool("kube-apiserver"), args...)
	cmd.Env = append(os.Environ(), "GOGC=200") // Its CPU time is what bounds the scenarios.
	server := c.Spawn(cmd)
	deadline := time.Now().Add(Startup)
	for client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(c.ctx).Error() != nil {
		if _, exited := server.Wait(200 * time.Millisecond); exited || time.Now().After(deadline) {
			panic("kube-apiserver did not start:\n" + server.LogTail(20) + "\netcd:\n" + c.etcd.LogTail(5))
		}
	}
	return server
}

// Manager is a running controller manager.
type Manager struct {
	*Process
	URL string // of its secure port
}

// StartManager runs bin with the credentials and flags that kubeadm gives a
// controller manager, leader election off. Later flags override earlier ones.
func (c *Cluster) StartManager(bin string, flags ...string) *Manager {
	conf, port := c.Path("controller-manager.conf"), FreePort()
	return &Manager{URL: fmt.Sprintf("https://127.0.0.1:%d", port), Process: c.Run(bin, append([]string{
		"--kubeconfig=" + conf, "--authentication-kubeconfig=" + conf, "--authorization-kubeconfig=" + conf,
		"--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", port), "--cluster-name=kubernetes",
		"--client-ca-file=" + c.Path("ca.crt"), "--requestheader-client-ca-file=" + c.Path("front-proxy-ca.crt"),
		"--cluster-signing-cert-file=" + c.Path("ca.crt"), "--cluster-signing-key-file=" + c.Path("ca.key"),
		"--root-ca-file=" + c.Path("ca.crt"), "--service-account-private-key-file=" + c.Path("sa.key"),
		"--use-service-account-credentials=true", "--leader-elect=false",
	}, flags...)...)}
}

// Kubeconfig writes a kubeconfig for user that points at addr, and returns its path.
func (c *Cluster) Kubeconfig(name, addr, user string, groups ...string) string {
	crt, key := c.CA.Issue(user, groups...)
	return c.Write(name, must(clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"lab": {Server: "https://" + addr, CertificateAuthorityData: c.CA.CertPEM}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"lab": {ClientCertificateData: crt, ClientKeyData: key}},
		Contexts:       map[string]*clientcmdapi.Context{"lab": {Cluster: "lab", AuthInfo: "lab"}},
		CurrentContext: "lab",
	})))
}

// Kubectl runs the real kubectl as cluster admin.
func (c *Cluster) Kubectl(stdin string, args ...string) (string, error) {
	cmd := exec.Command(Tool("kubectl"), append([]string{"--kubeconfig=" + c.Path("admin.conf"), "--cache-dir=" + c.Path("cache")}, args...)...)
	cmd.Env = append(os.Environ(), "KUBERC=off")
	// Without the marker, an older kubectl takes YAML with a leading brace for JSON.
	cmd.Stdin = strings.NewReader("---\n" + stdin)
	c.janitor.adopt(cmd)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// Stop ends every process and removes Dir. Set LAB_KEEP to keep Dir and its logs.
func (c *Cluster) Stop() {
	c.cancel()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.procs {
		p.Kill()
	}
	c.janitor.clear()
	if keepFiles() {
		fmt.Fprintln(os.Stderr, "kept", c.Dir)
	}
}

func keepFiles() bool { return os.Getenv("LAB_KEEP") != "" }

// Store is the process of etcd, or of kine.
func (c *Cluster) Store() *Process { return c.etcd }

// Addr is the API server's host and port.
func (c *Cluster) Addr() string { return c.addr }

// Path names a file in Dir.
func (c *Cluster) Path(name string) string { return filepath.Join(c.Dir, name) }

// Write saves a file in Dir and returns its path.
func (c *Cluster) Write(name string, data []byte) string {
	check(os.WriteFile(c.Path(name), data, 0o600))
	return c.Path(name)
}
