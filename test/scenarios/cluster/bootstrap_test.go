package cluster

import (
	"fmt"
	"testing"
	"time"
)

func expiring(d time.Duration) string {
	return fmt.Sprintf("expiration: %q", time.Now().Add(d).UTC().Format(time.RFC3339))
}

func TestIdentityBootstrapTokens(t *testing.T) {
	s := private(t)
	const secret = "a123456789abcdef"
	manager := s.Manage(t)
	s.in("kube-public").create("cm/cluster-info", `data: {kubeconfig: "apiVersion: v1\nkind: Config\n# ???>>>\n", note: kept}`)
	s.in("kube-system").bootstrapToken("first1", secret, signing)
	s.in("kube-system").bootstrapToken("lapsed", secret, signing+expiring(-time.Hour))

	s.run("the signer and the cleaner are off by default", func(s stage) {
		s.in("kube-public").keep("cm/cluster-info", "{.data.jws-kubeconfig-first1}", "")
		s.in("kube-system").expect("secret/bootstrap-token-lapsed", "{.kind}", "Secret")
	})
	manager.Kill()
	s.Manage(t, withBootstrapLoops)

	s.run("the signer keeps one signature for each signing token", func(s stage) {
		system, public := s.in("kube-system"), s.in("kube-public")
		s.bootstrapToken("astray", secret, signing)
		system.bootstrapToken("nosign", secret, `usage-bootstrap-authentication: "true"`)
		system.bootstrapToken("second", "b123456789abcdef", signing+expiring(time.Hour))
		s.awaitSignatures("first1."+secret, "second.b123456789abcdef")
		public.patch("cm/cluster-info", "data: {kubeconfig: changed}")
		s.awaitSignatures("first1."+secret, "second.b123456789abcdef")
		system.remove("secret/bootstrap-token-first1")
		s.awaitSignatures("second.b123456789abcdef")
		public.expect("cm/cluster-info", "{.data.kubeconfig} {.data.note}", "changed kept")
	})

	s.run("the cleaner deletes a token when it expires", func(s stage) {
		system := s.in("kube-system")
		system.awaitGone("secret/bootstrap-token-lapsed")
		s.bootstrapToken("astray", secret, expiring(-time.Hour))
		system.create("secret/opaque", "stringData: {"+expiring(-time.Hour)+"}")
		system.bootstrapToken("always", secret, "")
		system.bootstrapToken("briefl", secret, expiring(10*time.Second))
		system.keep("secret/bootstrap-token-briefl", "{.kind}", "Secret")
		system.awaitGone("secret/bootstrap-token-briefl")
		system.expect("secret/bootstrap-token-always", "{.kind}", "Secret")
		system.expect("secret/opaque", "{.kind}", "Secret")
		s.expect("secret/bootstrap-token-astray", "{.kind}", "Secret")
	})
}
