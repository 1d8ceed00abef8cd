package install

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/lab"
)

// The flags are those in each host's source as of August 2026. $KEYS is the folder of the kubeconfigs and keys.
const (
	usual = `--kubeconfig=$KEYS/controller-manager.conf --authentication-kubeconfig=$KEYS/controller-manager.conf
		--authorization-kubeconfig=$KEYS/controller-manager.conf --root-ca-file=$KEYS/ca.crt
		--service-account-private-key-file=$KEYS/sa.key --use-service-account-credentials=true --leader-elect=true `
	oneCA     = "--cluster-signing-cert-file=$KEYS/ca.crt --cluster-signing-key-file=$KEYS/ca.key "
	clientCAs = "--client-ca-file=$KEYS/ca.crt --requestheader-client-ca-file=$KEYS/front-proxy-ca.crt "
	ranges    = "--allocate-node-cidrs=true --cluster-cidr=10.244.0.0/16 --service-cluster-ip-range=10.96.0.0/12 "
	bootstrap = "--controllers=*,bootstrapsigner,tokencleaner "
	kubeadm   = usual + oneCA + clientCAs + ranges + bootstrap + "--cluster-name=production "
	signerCAs = `--cluster-signing-kube-apiserver-client-cert-file=$KEYS/ca.crt --cluster-signing-kube-apiserver-client-key-file=$KEYS/ca.key
		--cluster-signing-kubelet-client-cert-file=$KEYS/ca.crt --cluster-signing-kubelet-client-key-file=$KEYS/ca.key
		--cluster-signing-kubelet-serving-cert-file=$KEYS/ca.crt --cluster-signing-kubelet-serving-key-file=$KEYS/ca.key
		--cluster-signing-legacy-unknown-cert-file=$KEYS/ca.crt --cluster-signing-legacy-unknown-key-file=$KEYS/ca.key `
	gardener = usual + signerCAs + `--cluster-name=shoot--team--a --v=2 --profiling=false --kube-api-qps=100 --kube-api-burst=200
		--tls-cert-file=$KEYS/apiserver.crt --tls-private-key-file=$KEYS/apiserver.key --cluster-signing-duration=720h
		--tls-cipher-suites=TLS_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305
		--concurrent-endpoint-syncs=15 --concurrent-gc-syncs=30 --concurrent-service-endpoint-syncs=15 --concurrent-namespace-syncs=30
		--concurrent-resource-quota-syncs=15 --concurrent-serviceaccount-token-syncs=15 `
	vcluster = usual + oneCA + clientCAs + "--cluster-name=kubernetes --horizontal-pod-autoscaler-sync-period=60s --pvclaimbinder-sync-period=60s "

	inImage = "/usr/local/bin/kube-controller-manager"
)

type host struct {
	name, program string
	user          uint32
	flags         string
	stop          syscall.Signal
	// loses names the one flag, if any, that asks for something which minikcm does not do.
	loses string
}

var hosts = []host{
	{name: "kubeadm", program: inImage, flags: kubeadm},
	{name: "kind", program: inImage, flags: kubeadm + "--enable-hostpath-provisioner=true", loses: "--enable-hostpath-provisioner"},
	{name: "Kamaji", program: inImage, flags: kubeadm},
	{name: "Gardener", program: inImage, user: 65532, flags: gardener + ranges + bootstrap + `--node-cidr-mask-size=24
		--node-monitor-grace-period=40s --concurrent-deployment-syncs=50 --concurrent-replicaset-syncs=50 --concurrent-statefulset-syncs=15
		--attach-detach-reconcile-sync-period=1m0s --horizontal-pod-autoscaler-sync-period=30s --horizontal-pod-autoscaler-tolerance=0.1`},
	{name: "Gardener without workers", program: inImage, user: 65532, flags: gardener + bootstrap +
		"--controllers=-attachdetach,-cloud-node-lifecycle,-endpoint,-ephemeral-volume,-nodeipam,-nodelifecycle,-persistentvolume-binder," +
		"-persistentvolume-expander,-pv-protection,-pvc-protection,-ttl,-podgroup-protection-controller,-resourcepoolstatusrequest-controller"},
	{name: "Kubermatic", program: inImage, flags: usual + oneCA + ranges + `--feature-gates RotateKubeletServerCertificate=true
		--controllers *,bootstrapsigner,tokencleaner,-cloud-node-lifecycle,-route,-service --profiling=false --cloud-provider external`},
	{name: "Talos", program: inImage, user: 65535, flags: usual + oneCA + ranges + `--controllers=*,tokencleaner --profiling=false
		--node-cidr-mask-size-ipv4=24 --tls-min-version=VersionTLS13 --terminated-pod-gc-threshold=100 --configure-cloud-routes=false`},
	{name: "vcluster with shared nodes", program: "/binaries/kube-controller-manager", stop: syscall.SIGINT, flags: vcluster +
		"--node-monitor-grace-period=1h --node-monitor-period=1h " +
		"--controllers=*,-nodeipam,-nodelifecycle,-persistentvolume-binder,-attachdetach,-persistentvolume-expander,-cloud-node-lifecycle,-ttl"},
	{name: "vcluster with private nodes", program: "/binaries/kube-controller-manager", stop: syscall.SIGINT,
		flags: vcluster + ranges + bootstrap + "--cloud-provider=external"},
	{name: "k0s", program: "/var/lib/k0s/bin/kube-controller-manager", user: 998, flags: usual + oneCA + clientCAs + ranges + bootstrap +
		"--cluster-name=k0s --profiling=false --node-cidr-mask-size=24 --terminated-pod-gc-threshold=12500 --v=1"},
	{name: "k3s", program: inImage, flags: usual + signerCAs + ranges +
		"--controllers=*,tokencleaner,-service,-route,-cloud-node-lifecycle --configure-cloud-routes=false --profiling=false"},
	{name: "kwokctl", program: inImage, user: 1000, flags: `--kubeconfig=$KEYS/admin.conf --root-ca-file=$KEYS/ca.crt
		--service-account-private-key-file=$KEYS/sa.key --node-monitor-grace-period=40s --kube-api-qps=5000 --kube-api-burst=10000
		--authorization-always-allow-paths=/healthz,/readyz,/livez,/metrics`},
}

func TestEachHostCanStartIt(t *testing.T) {
	lab.BeyondUpstream(t)
	t.Parallel()
	c := lab.Private(t)
	for _, h := range hosts {
		t.Run(h.name, func(t *testing.T) {
			root := h.prepare(t, c)
			before, port := filesUnder(t, root), lab.FreePort()
			manager := c.Spawn(h.command(root, port))
			defer func() {
				manager.Kill()
				if t.Failed() {
					t.Log(manager.LogTail(20))
				}
			}()
			lab.Within(t, lab.Startup, "the host's probe passes", func() error { return probe(port) })
			c.Namespace(t)
			for line := range strings.Lines(manager.Log()) {
				if strings.Contains(line, "Warning") && (h.loses == "" || !strings.Contains(line, h.loses)) {
					t.Errorf("it warns: %s", line)
				}
			}
			lab.Must(t, lab.Want(strings.Contains(manager.Log(), h.loses), "it does not warn of %s", h.loses))

			manager.Signal(cmp.Or(h.stop, syscall.SIGTERM))
			status, exited := manager.Wait(lab.Patience)
			lab.Must(t, lab.Want(exited && status == 0, "after the host's signal, exited is %v and the status %d", exited, status))
			after := filesUnder(t, root)
			lab.Must(t, lab.Want(slices.Equal(before, after), "it has written files: %v", after))
		})
	}
}

// prepare makes a root that has nothing but the program and the keys: no /tmp, no /etc/passwd and no /proc.
func (h host) prepare(t *testing.T, c *lab.Cluster) (root string) {
	root = t.TempDir()
	for _, dir := range []string{root, root + "/keys", root + filepath.Dir(h.program)} {
		lab.Must(t, os.MkdirAll(dir, 0o755))
		lab.Must(t, os.Chmod(dir, 0o755))
	}
	if out, err := exec.Command(lab.Subject(), "install", root+h.program).CombinedOutput(); err != nil {
		t.Fatalf("install: %v: %s", err, out)
	}
	for name := range strings.FieldsSeq("controller-manager.conf admin.conf ca.crt ca.key sa.key front-proxy-ca.crt apiserver.crt apiserver.key") {
		lab.Must(t, os.WriteFile(root+"/keys/"+name, []byte(read(t, c.Path(name))), 0o444))
	}
	return root
}

// command runs in the root, as the host's user, if the test has the right to arrange that.
func (h host) command(root string, port int) *exec.Cmd {
	var attributes syscall.SysProcAttr
	if os.Geteuid() == 0 {
		attributes.Chroot, attributes.Credential = root, &syscall.Credential{Uid: h.user, Gid: h.user}
		root = ""
	}
	args := append(strings.Fields(h.flags), "--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", port))
	for i := range args {
		args[i] = strings.ReplaceAll(args[i], "$KEYS", root+"/keys")
	}
	cmd := exec.Command(root+h.program, args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = "/", []string{}, &attributes
	return cmd
}

// probe asks as a kubelet does: without credentials or verification, and with the shortest timeout that a host sets.
func probe(port int) error {
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	response, err := (&http.Client{Transport: transport, Timeout: time.Second}).Get(fmt.Sprintf("https://127.0.0.1:%d/healthz", port))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return lab.Want(response.StatusCode == http.StatusOK, "/healthz answers %s", response.Status)
}

func filesUnder(t *testing.T, root string) (paths []string) {
	lab.Must(t, fs.WalkDir(os.DirFS(root), ".", func(path string, _ fs.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	}))
	return paths
}
