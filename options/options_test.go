package options

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"

	"github.com/minikcm/minikcm/controllers/nodelifecycle"
	"github.com/minikcm/minikcm/leaderelection"
	"github.com/minikcm/minikcm/loop"
)

// probe is a loop that is sure to exist, whichever built-in ones do.
var probe = loop.Spec{Name: "probe-controller", Alias: "probe", Workers: 3, Setup: func(*loop.Loop) {}}

// resolve parses a command line that has a server, which is never dialled.
func resolve(line string) (*Flags, *Config, error) {
	f := New(probe)
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	for _, group := range f.Groups() {
		set.AddFlagSet(group.Flags)
	}
	if err := set.Parse(strings.Fields("--master=https://127.0.0.1:1 " + line)); err != nil {
		return nil, nil, Explain(set, err)
	}
	cfg, err := f.Config()
	return f, cfg, err
}

func accepted(t *testing.T, line string) (*Flags, *Config) {
	t.Helper()
	f, cfg, err := resolve(line)
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	return f, cfg
}

func refused(t *testing.T, line, want string) {
	t.Helper()
	if _, _, err := resolve(line); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got the error %v, want %q", line, err, want)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func write(t *testing.T, file, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func keyPEM(key crypto.Signer) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}))
}

// writePair saves a new self-signed pair as stem.crt and stem.key, and returns their text.
func writePair(t *testing.T, stem string, isCA bool) (crt, key string) {
	t.Helper()
	private := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), BasicConstraintsValid: true, IsCA: isCA}
	der := must(x509.CreateCertificate(rand.Reader, template, template, private.Public(), private))
	crt, key = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), keyPEM(private)
	write(t, stem+".crt", crt)
	write(t, stem+".key", key)
	return crt, key
}

func TestDefaults(t *testing.T) {
	f, cfg := accepted(t, "")
	equal(t, "warnings", cfg.Warnings, nil)
	equal(t, "node lifecycle", f.loops.NodeLifecycle, nodelifecycle.Config{
		MonitorPeriod: 5 * time.Second, GracePeriod: 50 * time.Second, StartupGracePeriod: time.Minute,
		EvictionRate: 0.1, SecondaryEvictionRate: 0.01, LargeClusterSize: 50, UnhealthyZoneThreshold: 0.55,
	})
	equal(t, "toleration", f.loops.TaintEviction.DefaultToleration, nil)
	equal(t, "settling", f.loops.Namespace.Settle, 5*time.Second)
	equal(t, "election", *cfg.Election, leaderelection.Config{
		Namespace: "kube-system", Name: "kube-controller-manager", Identity: cfg.Election.Identity, Description: cfg.Election.Description,
		LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second,
	})
	if _, again := accepted(t, ""); again.Election.Identity == cfg.Election.Identity {
		t.Errorf("two runs share the identity %s", cfg.Election.Identity)
	}
}

func TestFlagsReachTheirSettings(t *testing.T) {
	rate := func(_ *Flags, c *Config) any { return []any{c.QPS, c.Burst} }
	toleration := func(f *Flags, _ *Config) any { return f.loops.TaintEviction.DefaultToleration }
	gates := func(_ *Flags, c *Config) any {
		return []bool{c.Election.Coordinated, c.Serving.Authentication.IgnoreCertificateUID, c.Serving.Authentication.IgnoreProxyUID}
	}
	loopGates := func(f *Flags, _ *Config) any { return f.loops.Gates }
	migrates := func(f *Flags, _ *Config) any { return f.runs("storage-version-migrator-controller") }
	pages := func(_ *Flags, c *Config) any { return []bool{c.Serving.Flagz, c.Serving.Statusz} }
	master := func(_ *Flags, c *Config) any { return c.Serving.Settings["master"] }
	open := func(_ *Flags, c *Config) any { return c.Serving.Authorization.AlwaysAllowPaths }
	for _, tc := range []struct {
		line string
		read func(*Flags, *Config) any
		want string
	}{
		{"", gates, "[false false false]"},
		{"--feature-gates=kube:CoordinatedLeaderElection=true", gates, "[true false false]"},
		{"--feature-gates=CoordinatedLeaderElection=true --feature-gates=CoordinatedLeaderElection=false", gates, "[false false false]"},
		{"--feature-gates=AllBeta=true", gates, "[true false false]"},
		{"--feature-gates=CoordinatedLeaderElection=false,AllBeta=true", gates, "[false false false]"},
		{"--feature-gates=AllowParsingUserUIDFromCertAuth=false", gates, "[false true false]"},
		{"--feature-gates=RemoteRequestHeaderUID=false", gates, "[false false true]"},
		{"--feature-gates=HPAScaleToZero=false,Other=true", loopGates, "map[HPAScaleToZero:false]"},
		{"--feature-gates=WorkloadWithJob=true,AllAlpha=false", loopGates,
			"map[DRAResourcePoolStatus:false StatefulSetRecreateStrategy:false StorageVersionAPI:false WorkloadWithJob:true]"},
		{"", migrates, "true"},
		{"--feature-gates=StorageVersionMigrator=false", migrates, "false"},
		{"--feature-gates=ComponentFlagz=false", pages, "[false true]"},
		{"", rate, "[0 0]"},
		{"--kube-api-qps=20", rate, "[20 30]"},
		{"--kube-api-qps=4 --kube-api-burst=4", rate, "[4 4]"},
		{"--kube-api-qps=-1", rate, "[0 0]"},
		{"--kube-api-burst=100", rate, "[0 0]"},
		{"--pod-eviction-timeout=0s", toleration, "0s"},
		{"--pod-eviction-timeout 5m", toleration, "5m0s"},
		{"", open, "[/healthz /readyz /livez]"},
		{"--authorization-always-allow-paths=", open, "[]"},
		{"--authorization-always-allow-paths=/a --authorization-always-allow-paths=/b*", open, "[/a /b*]"},
		{"--node-monitor-grace-period=1h", func(f *Flags, _ *Config) any { return f.loops.TaintEviction.NodeGracePeriod }, "1h0m0s"},
		{"--experimental-cluster-signing-duration=2h", func(f *Flags, _ *Config) any { return f.loops.CSRSigning.Duration }, "2h0m0s"},
		{"--leader-elect=false --leader-elect-lease-duration=1s", func(_ *Flags, c *Config) any { return c.Election }, "<nil>"},
		{"--address=127.0.0.1 --port=10252", func(_ *Flags, c *Config) any { return []any{c.Serving.HealthAddress, c.Serving.HealthPort} }, "[127.0.0.1 10252]"},
		{"--tls-min-version=VersionTLS13", func(_ *Flags, c *Config) any { return tls.VersionName(c.Serving.TLS.MinVersion) }, "TLS 1.3"},
		{"--tls-curve-preferences=29,23", func(_ *Flags, c *Config) any { return c.Serving.TLS.Curves }, "[X25519 CurveP256]"},
		{"--master=https://me:secret@127.0.0.1:1", master, "https://me:xxxxx@127.0.0.1:1"},
		{"--master=me:secret@127.0.0.1:1", master, "http://me:xxxxx@127.0.0.1:1"},
		{"--kube-api-content-type=application/json", func(_ *Flags, c *Config) any { return must(c.REST()).ContentType }, "application/json"},
	} {
		equal(t, tc.line, fmt.Sprint(tc.read(accepted(t, tc.line))), tc.want)
	}
}

func TestBadValuesAreRefusedByFlagAndCause(t *testing.T) {
	for line, want := range map[string]string{
		"--node-monitor-period=5":                         `"--node-monitor-period" flag: a duration needs a unit: write 5s`,
		"--node-monitor-period=0.5":                       "write 0.5s",
		"--node-monitor-period=0s":                        "longer than 0s",
		"--cluster-signing-duration=365d":                 "in ms, s, m or h",
		"--pod-eviction-timeout=-1s":                      "not be negative",
		"--node-eviction-rate=NaN":                        "must be a number",
		"--node-eviction-rate=0,1":                        "such as 0.5",
		"--secure-port=65536":                             "from 0 to 65535",
		"--bind-address=127.0.0.1:10257":                  "without a port",
		"--port=10257":                                    "--port: 10257 is also",
		"--concurrent-job-syncs=0":                        "--concurrent-job-syncs=0: it must be a whole number from 1 to",
		"--max-endpoints-per-slice=1001":                  "from 1 to 1000",
		"--leader-elect=yes":                              "true or false",
		"--leader-elect-resource-lock=endpoints":          "it must be leases",
		"--leader-elect-resource-name=a/b":                "DNS name",
		"--leader-elect-lease-duration=10s":               "--leader-elect-lease-duration: 10s",
		"--leader-elect-lease-duration=10.9s":             "in whole seconds",
		"--leader-elect-retry-period=10s":                 "--leader-elect-renew-deadline: 10s",
		"--cloud-provider=aws":                            "write external",
		"--emulated-version=latest":                       "such as 1.33",
		"--feature-gates=Foo":                             "NAME=true",
		"--tls-min-version=1.2":                           "VersionTLS12",
		"--tls-cipher-suites=ROT13":                       "--tls-cipher-suites: ",
		"--tls-curve-preferences=1":                       "--tls-curve-preferences: ",
		"--authorization-always-allow-paths=/*/x":         "may only end",
		"--master=https://[":                              "must be a URL",
		"--kubeconfg=x":                                   "did you mean --kubeconfig?",
		"-kubeconfig=x":                                   "did you mean --kubeconfig?",
		"--zzz":                                           "unknown flag: --zzz: see --help",
		"--controllers=*,-garbage-colector-controller":    "did you mean garbage-collector-controller?",
		"--controllers=node-lifecyle":                     "did you mean node-lifecycle-controller?",
		"--controllers=ReplicaSet":                        "did you mean replicaset-controller?",
		"--controllers=zzz":                               `"minikcm controllers" lists them`,
		"--attach-detach-reconcile-sync-period=500ms":     "1s or longer",
		"--horizontal-pod-autoscaler-tolerance=-0.1":      "not be negative",
		"--kube-api-content-type=application/x-something": "or application/json",
	} {
		refused(t, line, want)
	}
}

func TestWarnings(t *testing.T) {
	for line, want := range map[string]string{
		"--cluster-name=kubernetes --min-resync-period=720m --emulated-version= --disabled-metrics=": "",
		"--controller-shutdown-timeout=10s --concurrent-device-taint-eviction-syncs=8":               "",
		"--controllers=*,-podgroup-protection-controller,-resourcepoolstatusrequest-controller":      "",

		"--cloud-config=a --cloud-config=b":              "--cloud-config has no effect",
		"--cluster-name=a --cloud-provider=external":     "",
		"--configure-cloud-routes=false":                 "",
		"--feature-gates=kube:A=true,B=false":            "--feature-gates has no effect",
		"--emulated-version=kube=1.33":                   "--emulated-version has no effect",
		"--logtostderr":                                  "--logging-format",
		"--logtostderr=false":                            "--logging-format",
		"--experimental-cluster-signing-duration=1h":     "--cluster-signing-duration",
		"--port=10252":                                   "only health checks",
		"--kube-api-burst=5":                             "without --kube-api-qps",
		"--tls-min-version=VersionTLS10":                 "insecure",
		"--feature-gates=CoordinatedLeaderElection=true": "",
		"--requestheader-allowed-names=proxy":            "",
		"--requestheader-group-headers=x-team":           "the cluster's headers apply",
		"--cluster-cidr=10.244.0.0/33":                   "its loop is off",
		"--controllers=-probe":                           "write *,-NAME",
		"--controllers=*,route":                          "node-route-controller, which does not run",
	} {
		_, cfg := accepted(t, line)
		if len(cfg.Warnings) != min(len(want), 1) || !strings.Contains(strings.Join(cfg.Warnings, ""), want) {
			t.Errorf("%s: got the warnings %q, want %q", line, cfg.Warnings, want)
		}
	}
}

func TestPodRanges(t *testing.T) {
	const on = "--allocate-node-cidrs --cluster-cidr="
	for line, want := range map[string]string{
		on + "10.244.0.0/16":                                   "10.244.0.0/16 by 24;",
		on + "10.244.3.7/16 --node-cidr-mask-size=26":          "10.244.0.0/16 by 26;",
		on + "fd00:244::/56,10.244.0.0/16":                     "fd00:244::/56 by 64;10.244.0.0/16 by 24;",
		on + "fd00::/79 --node-cidr-mask-size-ipv6=80":         "fd00::/79 by 80;",
		on + "10.1.0.0/16 --cluster-cidr=10.2.0.0/16":          "10.2.0.0/16 by 24;",
		on + " --controllers=*,-nodeipam":                      "",
		"--cluster-cidr=10.244.0.0/25 --node-cidr-mask-size=0": "",
	} {
		f, _ := accepted(t, line)
		got := ""
		for _, r := range f.loops.NodeIPAM.Ranges {
			got += fmt.Sprintf("%v by %d;", r.Cluster, r.NodeBits)
		}
		equal(t, line, got, want)
	}
	for line, want := range map[string]string{
		on:                             "needs --cluster-cidr",
		on + "10.244.0.0/33":           `"10.244.0.0/33" is not a range`,
		on + "10.244.0.0/25":           "--node-cidr-mask-size-ipv4: a /24 for each node does not fit",
		on + "10.1.0.0/16,10.2.0.0/16": "two ranges of one family",
		on + "fd00::/32":               "too many /64 ranges to track: make it a /48",

		on + "10.1.0.0/16 --node-cidr-mask-size=33":                       "--node-cidr-mask-size: a /33",
		on + "10.1.0.0/16,fd00::/56 --node-cidr-mask-size=24":             "stands alone",
		on + "10.1.0.0/16 --node-cidr-mask-size-ipv6=64":                  "has no IPv6 range",
		on + "10.1.0.0/16 --service-cluster-ip-range=fd00::/112,fd::/112": "--service-cluster-ip-range: ",
		on + "10.1.0.0/16 --cidr-allocator-type=CloudAllocator":           "only RangeAllocator",
	} {
		refused(t, line, want)
	}
}
