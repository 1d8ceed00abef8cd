package identity

import (
	"fmt"
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/scene"
)

func expiring(d time.Duration) string {
	return fmt.Sprintf("expiration: %q", time.Now().Add(d).UTC().Format(time.RFC3339))
}

func TestBootstrapTokens(t *testing.T) {
	s := scene.PrivateWithNode(t)
	const secret = "a123456789abcdef"
	manager := s.Manage(t)
	s.In("kube-public").Create("cm/cluster-info", `data: {kubeconfig: "apiVersion: v1\nkind: Config\n# ???>>>\n", note: kept}`)
	s.In("kube-system").AddBootstrapToken("first1", secret, scene.ForSigning)
	s.In("kube-system").AddBootstrapToken("lapsed", secret, scene.ForSigning+expiring(-time.Hour))

	s.Subtest("the signer and the cleaner are off by default", func(s scene.Scene) {
		s.In("kube-public").Keep("cm/cluster-info", "{.data.jws-kubeconfig-first1}", "")
		s.In("kube-system").Expect("secret/bootstrap-token-lapsed", "{.kind}", "Secret")
	})
	manager.Kill()
	s.Manage(t, scene.WithBootstrapLoops)

	s.Subtest("the signer keeps one signature for each signing token", func(s scene.Scene) {
		system, public := s.In("kube-system"), s.In("kube-public")
		s.AddBootstrapToken("astray", secret, scene.ForSigning)
		system.AddBootstrapToken("nosign", secret, `usage-bootstrap-authentication: "true"`)
		system.AddBootstrapToken("second", "b123456789abcdef", scene.ForSigning+expiring(time.Hour))
		s.AwaitSignatures("first1."+secret, "second.b123456789abcdef")
		public.Patch("cm/cluster-info", "data: {kubeconfig: changed}")
		s.AwaitSignatures("first1."+secret, "second.b123456789abcdef")
		system.Delete("secret/bootstrap-token-first1")
		s.AwaitSignatures("second.b123456789abcdef")
		public.Expect("cm/cluster-info", "{.data.kubeconfig} {.data.note}", "changed kept")
	})

	s.Subtest("the cleaner deletes a token when it expires", func(s scene.Scene) {
		system := s.In("kube-system")
		system.AwaitGone("secret/bootstrap-token-lapsed")
		s.AddBootstrapToken("astray", secret, expiring(-time.Hour))
		system.Create("secret/opaque", "stringData: {"+expiring(-time.Hour)+"}")
		system.AddBootstrapToken("always", secret, "")
		system.AddBootstrapToken("briefl", secret, expiring(3*time.Second))
		system.AwaitGone("secret/bootstrap-token-briefl")
		system.Expect("secret/bootstrap-token-always", "{.kind}", "Secret")
		system.Expect("secret/opaque", "{.kind}", "Secret")
		s.Expect("secret/bootstrap-token-astray", "{.kind}", "Secret")
	})
}
