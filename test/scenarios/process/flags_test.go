package process

import (
	"bytes"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func upstreamHelp(t *testing.T) string {
	return string(lab.OK(exec.Command(lab.Upstream(), "--help").Output())(t))
}

// everyFlag spells out each flag in upstream's help with its default value, bar those that the lab sets.
func everyFlag(t *testing.T, c *lab.Cluster) []string {
	leaveOut := strings.Fields(`help bind-address secure-port kubeconfig authentication-kubeconfig authorization-kubeconfig
		client-ca-file requestheader-client-ca-file cluster-signing-cert-file cluster-signing-key-file root-ca-file
		service-account-private-key-file use-service-account-credentials`)
	crt, key := c.CA.Issue("sni")
	chosen := map[string]string{
		"version":                "false",
		"feature-gates":          "AllAlpha=false",
		"flex-volume-plugin-dir": t.TempDir(),
		"allow-metric-labels":    "workqueue_depth,name=replicaset",
		"tls-sni-cert-key":       c.Write("sni.crt", crt) + "," + c.Write("sni.key", key) + ":sni.example",
	}
	zero := map[string]string{"": "false", "int": "0", "int32": "0", "duration": "0s", "quantity": "0", "Level": "0"}
	help, stated := upstreamHelp(t), regexp.MustCompile(`(?m)\(default (.*)\)$`)
	starts := regexp.MustCompile(`(?m)^(?:  -\w, | {6})--([a-z0-9-]+) (\S*)`).FindAllStringSubmatchIndex(help, -1)
	var flags []string
	for i, at := range starts {
		name, kind, text := help[at[2]:at[3]], help[at[4]:at[5]], help[at[1]:]
		if i+1 < len(starts) {
			text = help[at[1]:starts[i+1][0]]
		}
		value, ok := chosen[name]
		if m := stated.FindStringSubmatch(text); !ok && m != nil {
			value = strings.Trim(m[1], `"[]`)
		} else if !ok {
			value = zero[kind]
		}
		if !slices.Contains(leaveOut, name) {
			flags = append(flags, "--"+name+"="+value)
		}
	}
	lab.Must(t, lab.Want(len(flags) > 100, "only %d flags in upstream's help", len(flags)))
	return flags
}

func TestFlagsAreAcceptedOrRefused(t *testing.T) {
	c := group(t)

	t.Run("every flag that upstream lists is accepted", func(t *testing.T) {
		lab.NeedsUpstream(t)
		c.Manage(t, everyFlag(t, c)...)
		atWork(t, c)
	})

	t.Run("every loop that upstream lists can be named", func(t *testing.T) {
		lab.NeedsUpstream(t)
		_, list, _ := strings.Cut(upstreamHelp(t), "All controllers:")
		list, _, _ = strings.Cut(list, "Disabled-by-default")
		names := regexp.MustCompile(`[a-z-]+`).FindAllString(list, -1)
		lab.Must(t, lab.Want(len(names) > 40, "only %v in upstream's help", names))
		c.Manage(t, "--controllers="+strings.Join(names, ","))
		atWork(t, c)
	})

	t.Run("version and help print and exit", func(t *testing.T) {
		for flag, want := range map[string]string{"--version": `\d+\.\d+`, "--version=raw": `\d+\.\d+`, "--help": "--kubeconfig"} {
			m := c.Manage(t, flag)
			code, exited := m.Wait(lab.Patience)
			lab.Must(t, lab.Want(exited && code == 0 && regexp.MustCompile(want).MatchString(m.Log()), "%s: exited=%v, status %d", flag,
				exited, code))
		}
	})

	t.Run("a bad value ends the process with an error", func(t *testing.T) {
		taken := lab.OK(net.Listen("tcp", "127.0.0.1:0"))(t)
		defer taken.Close()
		signer := "--controllers=csrsigning"
		for name, flags := range map[string][]string{
			"unknown flag":           {"--no-such-flag=1"},
			"unknown controller":     {"--controllers=*,no-such-loop"},
			"missing kubeconfig":     {"--kubeconfig=" + c.Path("absent.conf")},
			"missing signing key":    {signer, "--cluster-signing-key-file=" + c.Path("absent.key")},
			"unreadable signing key": {signer, "--cluster-signing-key-file=" + c.Write("garbage.key", []byte("not a key"))},
			"mismatched signing key": {signer, "--cluster-signing-key-file=" + c.Write("other.key", lab.NewCA("other").KeyPEM)},
			"bad CIDR":               {"--allocate-node-cidrs=true", "--cluster-cidr=10.244.0.0/33"},
			"lease under deadline":   {"--leader-elect=true", "--leader-elect-lease-duration=5s", "--leader-elect-renew-deadline=10s"},
			"port in use":            {fmt.Sprint("--secure-port=", taken.Addr().(*net.TCPAddr).Port)},
		} {
			t.Run(name, func(t *testing.T) { refused(t, c.Manage(t, flags...)) })
		}
		c.Manage(t, signer)
		lab.Eventually(t, "the manager works when its flags are sound", signingRequest(t, c))
	})

	t.Run("json logging prints only JSON lines, client errors included", func(t *testing.T) {
		proxy := c.NewProxy()
		var failed atomic.Int32
		proxy.Intercept(func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
			if r.URL.Path == "/api/v1/pods" && failed.Add(1) <= 2 {
				scene.Refuse(w, 500, metav1.StatusReasonInternalError)
				return
			}
			forward(w)
		})
		m := c.Manage(t, proxy.Flag(), fewLoops, "--logging-format=json", "-v=2")
		atWork(t, c)
		m.Kill()
		for _, line := range strings.Split(strings.TrimSpace(m.Log()), "\n") {
			var entry struct{ Msg *string }
			lab.Must(t, lab.Want(json.Unmarshal([]byte(line), &entry) == nil && entry.Msg != nil, "the line %q", line))
		}
	})

	t.Run("master overrides the server in the kubeconfig", func(t *testing.T) {
		proxy := c.NewProxy()
		var calls atomic.Int32
		proxy.Intercept(func(w http.ResponseWriter, _ *http.Request, _ func(http.ResponseWriter)) {
			calls.Add(1)
			scene.Refuse(w, 503, metav1.StatusReasonServiceUnavailable)
		})
		c.Manage(t, proxy.Flag(), fewLoops, "--master="+c.Config.Host)
		atWork(t, c)
		lab.Must(t, lab.Want(calls.Load() == 0, "%d calls to the kubeconfig's server", calls.Load()))
	})

	// resaved runs a manager on edited copies of its kubeconfig, certificates and keys.
	resaved := func(t *testing.T, conf, pem func([]byte) []byte) {
		crt, key := c.CA.Issue("manager")
		ca := c.Write("resaved-ca.crt", pem(c.CA.CertPEM))
		kubeconfig := c.Write("resaved.conf", conf(read(t, c.Path("controller-manager.conf"))))
		m := c.Manage(t, "--controllers=serviceaccount,csrsigning,root-ca-cert-publisher",
			"--kubeconfig="+kubeconfig, "--authentication-kubeconfig="+kubeconfig, "--authorization-kubeconfig="+kubeconfig,
			"--root-ca-file="+ca, "--client-ca-file="+ca, "--cluster-signing-cert-file="+ca,
			"--cluster-signing-key-file="+c.Write("resaved-ca.key", pem(c.CA.KeyPEM)),
			"--service-account-private-key-file="+c.Write("resaved-sa.key", pem(read(t, c.Path("sa.key")))),
			"--tls-cert-file="+c.Write("resaved.crt", pem(crt)), "--tls-private-key-file="+c.Write("resaved.key", pem(key)))
		signed := signingRequest(t, c)
		lab.Eventually(t, "a request is signed", func() error { running(t, m); return signed() })
		admin := certified(t, c.CA, "admin", "system:masters")
		admin.trusts = c.CA
		lab.Eventually(t, "both ends of TLS trust each other", admin.gets(m.URL+"/metrics", 200))
		ns := c.Namespace(t)
		lab.Eventually(t, "pods get a root certificate that they can parse", func() error {
			cm, err := c.Client.CoreV1().ConfigMaps(ns).Get(t.Context(), "kube-root-ca.crt", get)
			if err != nil {
				return err
			}
			return lab.Want(x509.NewCertPool().AppendCertsFromPEM([]byte(cm.Data["ca.crt"])), "%q", cm.Data)
		})
	}
	crlf := func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("\n"), []byte("\r\n")) }
	bom := func(b []byte) []byte { return append([]byte("\xef\xbb\xbf"), b...) }

	t.Run("files with CRLF and a kubeconfig with a byte order mark work", func(t *testing.T) {
		resaved(t, func(b []byte) []byte { return bom(crlf(b)) }, crlf)
	})

	// A byte order mark is not part of the PEM: it is skipped on reading, and not published to pods.
	t.Run("keys and certificates with a byte order mark work", func(t *testing.T) {
		lab.BeyondUpstream(t)
		resaved(t, bom, bom)
	})

	// A unit file written for an older or a newer release keeps working.
	t.Run("flags of older and newer releases are accepted", func(t *testing.T) {
		lab.BeyondUpstream(t)
		m := c.Manage(t, fewLoops, "--address=127.0.0.1", "--port=0", "--pod-eviction-timeout=5m0s",
			"--min-compatibility-version=1.33", "--concurrent-disruption-syncs=2", "--concurrent-resourceclaim-syncs=10")
		lab.Eventually(t, "the manager is healthy", func() error { running(t, m); return caller{}.gets(m.URL+"/healthz", 200)() })
		atWork(t, c)
	})

	// The error names the nearest valid controller, and not all of them.
	t.Run("a misspelt controller gets a suggestion", func(t *testing.T) {
		lab.BeyondUpstream(t)
		m := c.Manage(t, "--controllers=*,-garbage-colector-controller")
		refused(t, m)
		lab.Must(t, lab.Want(strings.Contains(m.Log(), "garbage-collector-controller") && !strings.Contains(m.Log(), "replicaset"),
			"%.300q", m.Log()))
	})
}

func TestFlagsChooseLoopsAndCredentials(t *testing.T) {
	c := group(t)

	t.Run("controllers switches loops on and off", func(t *testing.T) {
		for _, form := range []struct{ name, list, off string }{
			{"star", "*", ""},
			{"star minus one", "*,-replicaset", "replicaset"},
			{"canonical names", "replicaset-controller,endpoints-controller,serviceaccount-controller", "replication gc rootca signer"},
			{"old names", "replicationcontroller,garbagecollector,root-ca-cert-publisher,csrsigning", "replicaset endpoints serviceaccount"},
			{"cloud and storage loops off", "*,-nodeipam,-nodelifecycle,-persistentvolume-binder,-attachdetach," +
				"-persistentvolume-expander,-cloud-node-lifecycle,-route,-service,-ttl,-endpoint,bootstrapsigner,tokencleaner", "endpoints"},
		} {
			t.Run(form.name, func(t *testing.T) {
				jobs := chores(t, c)
				c.Manage(t, "--controllers="+form.list)
				doneExcept(t, jobs, strings.Fields(form.off)...)
			})
		}
	})

	t.Run("every controller that upstream lists is accepted", func(t *testing.T) {
		lab.NeedsUpstream(t)
		names := regexp.MustCompile(`All controllers: (.*)`).FindStringSubmatch(upstreamHelp(t))[1]
		jobs := chores(t, c)
		c.Manage(t, "--controllers="+strings.ReplaceAll(names, " ", ""))
		doneExcept(t, jobs)
	})

	t.Run("each loop writes as its stock service account and is never forbidden", func(t *testing.T) {
		since := time.Now()
		jobs, doomed := chores(t, c), c.BareNamespace(t)
		s := scene.At(t, c, c.BareNamespace(t))
		s.In(doomed).Create("secret/content", "")
		s.Delete("ns/" + doomed)
		jobs["namespace"] = s.Absent("ns/" + doomed)

		s.Create("sa/default", "")
		c.Nodes.Add("node", nil)
		s.Do("taint", "nodes", "node", "drain=now:NoExecute")
		s.AddPod("evicted", scene.PodBody{Node: "node"})
		jobs["eviction"] = s.Absent("pod/evicted")
		jobs["node"] = s.Shows("node/node", "{.spec.taints[*].key}", "drain")
		// A pod that is being deleted and has no node is the pod collector's to end.
		s.AddPod("unplaced", scene.PodBody{Node: "-", Meta: scene.Pinned})
		s.Delete("pod/unplaced")
		jobs["podgc"] = s.Shows("pod/unplaced", scene.Phase, "Failed")

		c.Manage(t)
		doneExcept(t, jobs)
		lab.Eventually(t, "each account has written", func() error {
			missing := map[string]bool{
				"replicaset-controller pods": true, "replication-controller pods": true, "endpoint-controller endpoints": true,
				"generic-garbage-collector configmaps": true, "service-account-controller serviceaccounts": true,
				"root-ca-cert-publisher configmaps": true, "certificate-controller certificatesigningrequests": true,
				"namespace-controller namespaces": true, "node-controller nodes": true, "node-controller pods": true,
				"pod-garbage-collector pods": true,
			}
			for _, r := range work(c, since) {
				delete(missing, strings.TrimPrefix(r.User.Username, "system:serviceaccount:kube-system:")+" "+r.ObjectRef.Resource)
			}
			return lab.Want(len(missing) == 0, "nothing from %v", missing)
		})
		for _, r := range c.Requests(since) {
			// Admission, not RBAC, refuses new content in a namespace that is going.
			if r.ResponseStatus.Code == 403 && (r.Verb != "create" || r.ObjectRef.Namespace != doomed) {
				t.Errorf("forbidden: %+v", r)
			}
		}
	})

	t.Run("without service account credentials every loop uses the kubeconfig", func(t *testing.T) {
		const user = "system:kube-controller-manager"
		admin := c.Kubeconfig("audited-admin.conf", c.Addr(), user, "system:masters")
		jobs, since := chores(t, c), time.Now()
		c.Manage(t, "--kubeconfig="+admin, "--use-service-account-credentials=false")
		doneExcept(t, jobs)
		for _, r := range c.Requests(since) {
			lab.Must(t, lab.Want(!r.IsWrite() || r.User.Username == user && r.ObjectRef.Subresource != "token", "%+v", r))
		}
	})

	t.Run("a request rate that is given is kept to", func(t *testing.T) {
		c.Manage(t, fewLoops, "--kube-api-qps=4", "--kube-api-burst=4")
		s := atWork(t, c)
		began := time.Now()
		s.Scale("rs/web", 25)
		lab.Eventually(t, "all pods exist", s.HasPods("web", 25))
		// 24 creates, less a burst of 4, take 5 s.
		lab.Must(t, lab.Want(time.Since(began) > 4*time.Second, "24 pods created in %v", time.Since(began)))
	})
}

func read(t *testing.T, path string) []byte { return lab.OK(os.ReadFile(path))(t) }
