package identity

import (
	"fmt"
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// The cleaner's first pass runs when the manager starts.
func TestLegacyTokenCleanerRetiresOnlyUnusedGeneratedTokens(t *testing.T) {
	s := scene.PrivateWithNode(t)
	const lastUsed, invalidSince, longAgo = "kubernetes.io/legacy-token-last-used", "kubernetes.io/legacy-token-invalid-since", `"2020-01-01"`
	const tracking = "cm/kube-apiserver-legacy-service-account-token-tracking"
	s.In("kube-system").Await(tracking, "{.kind}", "ConfigMap")
	s.In("kube-system").Patch(tracking, "data: {since: "+longAgo+"}")

	// A token counts as generated when its account lists it.
	s.Create("sa/robot", "secrets: [{name: unused}, {name: invalid}, {name: recent}, {name: mounted}]")
	for name, labels := range map[string]string{
		"unused":    lastUsed + ": " + longAgo,
		"invalid":   lastUsed + ": " + longAgo + ", " + invalidSince + ": " + longAgo,
		"recent":    fmt.Sprintf("%s: %q", lastUsed, time.Now().UTC().Add(time.Hour).Format(time.DateOnly)),
		"mounted":   lastUsed + ": " + longAgo,
		"hand-made": lastUsed + ": " + longAgo,
	} {
		s.AddTokenSecret(name, "robot", "stringData: {token: old, namespace: default}")
		s.Patch("secret/"+name, fmt.Sprintf("metadata: {labels: {%s}}, stringData: {ca.crt: %q}", labels, s.CA.CertPEM))
	}
	s.AddPod("user", scene.PodBody{Spec: "serviceAccountName: robot, volumes: [{name: token, secret: {secretName: mounted}}]"})
	time.Sleep(2 * time.Second) // The Secrets must be older than the clean-up period.
	s.Manage(t, "--legacy-service-account-token-clean-up-period=1s")

	s.AwaitGone("secret/invalid")
	s.AwaitEach("secret", invalidSince, "{.metadata.name}", "unused")
	if since := lab.OK(time.Parse(time.DateOnly, s.Read("secret/unused", scene.Label(invalidSince))))(t); time.Since(since).Abs() > 25*time.Hour {
		t.Fatalf("the token is marked invalid since %v", since)
	}
	lab.Stays(t, lab.Quiet, "the others are untouched", func() error {
		return s.SameLines(s.ReadEach("secret", "!"+invalidSince, "{.metadata.name}"), []string{"recent", "mounted", "hand-made"})
	})
}
