package options

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"k8s.io/client-go/rest"
)

const kubeconfig = `apiVersion: v1
kind: Config
current-context: here
contexts: [{name: here, context: {cluster: local, user: manager}}]
clusters: [{name: local, cluster: {server: "https://127.0.0.1:2", certificate-authority: pki/ca.crt}}]
users: [{name: manager, user: {client-certificate: pki/me.crt, client-key: pki/me.key}}]
`

var editors = map[string]func(string) string{
	"plain": func(s string) string { return s },
	"CRLF":  func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
	"BOM":   func(s string) string { return "\ufeff" + s },
	"UTF-16": func(s string) string {
		return string(must(binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+s)))))
	},
}

func TestKubeconfigsWorkAsPeopleSaveThem(t *testing.T) {
	for name, save := range editors {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			ca, _ := writePair(t, "etc/pki/ca", true)
			crt, key := writePair(t, "etc/pki/me", false)
			embedded := strings.Replace(kubeconfig, ": pki/ca.crt", "-data: "+base64.StdEncoding.EncodeToString([]byte(save(ca))), 1)
			for file, content := range map[string]string{"pki/ca.crt": ca, "pki/me.crt": crt, "pki/me.key": key, "paths": kubeconfig, "data": embedded} {
				write(t, "etc/"+file, save(content))
			}
			for _, file := range []string{"etc/paths", "etc/data"} {
				f, cfg := accepted(t, "--master= --kubeconfig="+file)
				config := must(cfg.REST())
				equal(t, "the certificate is followed as a file", config.CertFile != "", name == "plain" || name == "CRLF")
				if err := rest.LoadTLSFiles(config); err != nil {
					t.Fatal(err)
				}
				got := config.Host + string(slices.Concat(config.CAData, config.CertData, config.KeyData))
				equal(t, file, strings.ReplaceAll(got, "\r", ""), "https://127.0.0.1:2"+ca+crt+key)
				equal(t, "published roots", string(must(f.loops.RootCA.Bundle())), ca)
			}
		})
	}
}

func TestKubeconfigIsRereadAndMasterOverridesIt(t *testing.T) {
	t.Chdir(t.TempDir())
	writePair(t, "pki/ca", true)
	writePair(t, "pki/me", false)
	write(t, "conf", kubeconfig)
	_, cfg := accepted(t, "--kubeconfig=conf --authentication-kubeconfig=conf")
	write(t, "conf", strings.Replace(kubeconfig, "user: {", "user: {token: renewed, ", 1))
	own, delegated := must(cfg.REST()), must(cfg.Serving.Authentication.Kubeconfig())
	equal(t, "own", own.Host+" "+own.BearerToken, "https://127.0.0.1:1 renewed")
	equal(t, "delegated", delegated.Host+" "+delegated.BearerToken, "https://127.0.0.1:2 renewed")
}

func TestBadKubeconfigsAreRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	writePair(t, "pki/ca", true)
	writePair(t, "pki/me", false)
	for _, tc := range []struct{ from, to, want string }{
		{kubeconfig, "", "no current-context"},
		{kubeconfig, "just words", "not a kubeconfig"},
		{"current-context: here", "current-context: there", `"there" is not among its contexts`},
		{"kind: Config", "\tkind: Config", "line 2"},
		{"authority: pki", "authority-data: .pki", "illegal base64"},
		{"users: [", "users: [{name: manager}, ", `duplicate name "manager"`},
		{"user: manager", "user: nobody", `"nobody" of its current context`},
		{"cluster: local", "cluster: remote", `"remote" of its current context`},
		{"pki/ca.crt", "pki/absent", "no such file"},
		{"pki/ca.crt", "pki/ca.key", "certificate-authority: "},
		{"pki/ca.crt", "/dev/null", "certificate-authority: it is empty"},
		{"pki/me.key", "pki/ca.key", "client-certificate and client-key: "},
		{"{server:", "{insecure-skip-tls-verify: true, server:", "insecure-skip-tls-verify"},
	} {
		write(t, "conf", strings.Replace(kubeconfig, tc.from, tc.to, 1))
		refused(t, "--master= --kubeconfig=conf", tc.want)
		refused(t, "--master= --kubeconfig=conf", "--kubeconfig: conf: ")
		refused(t, "--authentication-kubeconfig=conf", "--authentication-kubeconfig: conf: ")
		refused(t, "--authorization-kubeconfig=conf", "--authorization-kubeconfig: conf: ")
	}
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	refused(t, "--master=", "--kubeconfig: it is required")
}

func TestKubeconfigErrorsQuoteNoSecret(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, users := range []string{
		"[{name: a, user: {token: s3cret}}, {name: a}]",
		"[{name: a, user: {token: *s3cret}}]",
		"[{name: a, user: {token: !!int s3cret}}]",
		"[{name: a, user: {{token: s3cret}}}]",
	} {
		write(t, "conf", "users: "+users)
		if _, _, err := resolve("--kubeconfig=conf"); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got the error %v", users, err)
		}
	}
}

func TestBadKeysAndCertificatesAreRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	writePair(t, "ca", true)
	writePair(t, "leaf", false)
	write(t, "ed25519.key", keyPEM(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))))
	const signer = "--cluster-signing-cert-file=ca.crt --cluster-signing-key-file="
	for line, want := range map[string]string{
		"--root-ca-file=absent":                          "--root-ca-file: open absent",
		"--root-ca-file=ca.key":                          "--root-ca-file: ca.key: ",
		"--root-ca-file=.":                               "is a directory",
		"--client-ca-file=ca.key":                        "--client-ca-file: ca.key: ",
		"--requestheader-client-ca-file=absent":          "--requestheader-client-ca-file: open absent",
		"--service-account-private-key-file=ca.crt":      "--service-account-private-key-file: ca.crt: ",
		"--service-account-private-key-file=ed25519.key": "RSA or ECDSA",
		"--tls-private-key-file=leaf.key":                "--tls-private-key-file needs --tls-cert-file",
		"--tls-sni-cert-key=leaf.crt,ca.key:example.com": "--tls-sni-cert-key: no certificate in leaf.crt matches",
		signer:              "--cluster-signing-cert-file needs --cluster-signing-key-file",
		signer + "absent":   "--cluster-signing-key-file: open absent",
		signer + "leaf.key": "no certificate in ca.crt matches the key in leaf.key",

		signer + "leaf.key --cluster-signing-cert-file=leaf.crt": "is not a CA",

		signer + "ca.key --cluster-signing-kubelet-client-cert-file=ca.crt --cluster-signing-kubelet-client-key-file=ca.key": "cannot be given with",
	} {
		refused(t, line, want)
	}
}

func TestASignerIsEnabledOnlyWithItsCA(t *testing.T) {
	t.Chdir(t.TempDir())
	writePair(t, "ca", true)
	for stem, want := range map[string][]string{
		"cluster-signing-kubelet-client":        {"kubernetes.io/kube-apiserver-client-kubelet"},
		"cluster-signing-kubelet-serving":       {"kubernetes.io/kubelet-serving"},
		"cluster-signing-kube-apiserver-client": {"kubernetes.io/kube-apiserver-client"},
		"cluster-signing-legacy-unknown":        {"kubernetes.io/legacy-unknown"},
		"cluster-signing": {
			"kubernetes.io/kube-apiserver-client", "kubernetes.io/kube-apiserver-client-kubelet",
			"kubernetes.io/kubelet-serving", "kubernetes.io/legacy-unknown",
		},
	} {
		f, _ := accepted(t, "--"+stem+"-cert-file=ca.crt --"+stem+"-key-file=ca.key")
		equal(t, stem, slices.Sorted(maps.Keys(f.loops.CSRSigning.Signers)), want)
	}
}

func TestARotatedCAIsTakenUpAndItsKeyIsNeverPublished(t *testing.T) {
	t.Chdir(t.TempDir())
	old, _ := writePair(t, "ca", true)
	f, _ := accepted(t, "--root-ca-file=ca.crt --cluster-signing-cert-file=ca.crt --cluster-signing-key-file=ca.key")
	current := f.loops.CSRSigning.Signers["kubernetes.io/kubelet-serving"]
	before := current().Leaf
	renewed, key := writePair(t, "ca", true)
	write(t, "ca.crt", "\ufeffOur roots\n"+old+key+renewed)
	equal(t, "published roots", string(must(f.loops.RootCA.Bundle())), old+renewed)
	if current().Leaf.Equal(before) {
		t.Error("the signer still has the old CA")
	}
}

func TestWhatOnlyAPartThatIsOffWouldUseIsNotChecked(t *testing.T) {
	t.Chdir(t.TempDir())
	const signing, noPort = "--controllers=*,-csrsigning", "--secure-port=0"
	for bad, off := range map[string]string{
		"--cluster-signing-cert-file=absent --cluster-signing-key-file=absent": signing,
		"--cluster-signing-kubelet-client-key-file=absent":                     signing,
		"--cluster-signing-duration=0s":                                        signing,
		"--service-account-private-key-file=absent":                            "--controllers=*,-serviceaccount-token",
		"--root-ca-file=absent":                                                "--controllers=*,-root-ca-cert-publisher",
		"--tls-cert-file=absent --tls-private-key-file=absent":                 noPort,
		"--client-ca-file=absent":                                              noPort,
		"--authorization-kubeconfig=absent":                                    noPort,
		"--allocate-node-cidrs --cluster-cidr=pods":                            "--allocate-node-cidrs=false",
		"--allocate-node-cidrs --node-cidr-mask-size=200":                      "--controllers=*,-nodeipam",
		"--max-endpoints-per-slice=5000":                                       "--controllers=*,-endpointslice",
		"--mirroring-max-endpoints-per-subset=0":                               "--controllers=*,-endpointslicemirroring",
		"--horizontal-pod-autoscaler-sync-period=0s":                           "--controllers=job",
		"--concurrent-gc-syncs=0":                                              "--enable-garbage-collector=false",
		"--pvclaimbinder-sync-period=0s":                                       "--controllers=job",
		"--node-monitor-period=0s":                                             "--controllers=job",
		"--namespace-sync-period=-1s":                                          "--controllers=job",
		"--resource-quota-sync-period=-1s":                                     "--controllers=job",
		"--endpoint-updates-batch-period=-1s":                                  "--controllers=job",
		"--legacy-service-account-token-clean-up-period=0s":                    "--controllers=job",
	} {
		refused(t, bad, "--")
		accepted(t, bad+" "+off)
	}
	writePair(t, "sa", false)
	refused(t, "--controllers=serviceaccount-token --service-account-private-key-file=sa.key --root-ca-file=absent", "--root-ca-file")
	refused(t, "--controllers=taint-eviction-controller --pod-eviction-timeout=-1s", "not be negative")
	refused(t, "--controllers=job --node-monitor-period=5", "write 5s")
}

func TestACommentedRootIsNotPublished(t *testing.T) {
	t.Chdir(t.TempDir())
	retired, _ := writePair(t, "retired", true)
	current, _ := writePair(t, "current", true)
	write(t, "roots", current+"#"+strings.ReplaceAll(retired, "\n", "\n#"))
	f, cfg := accepted(t, "--root-ca-file=roots")
	equal(t, "published roots", string(must(f.loops.RootCA.Bundle())), current)
	equal(t, "a warning", strings.Contains(strings.Join(cfg.Warnings, ""), "only 1 of its 2 certificates"), true)
}
