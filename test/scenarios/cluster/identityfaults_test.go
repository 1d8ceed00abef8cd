package cluster

import "testing"

func TestIdentityTokenSecretThatGoesLeavesItsAccountsList(t *testing.T) {
	s := shared(t)
	s.create("sa/robot", "secrets: [{name: key}, {name: other}]")
	s.tokenSecret("key", "robot", "")
	s.secretValue("key", "token")
	s.remove("secret/key")
	s.await("sa/robot", "{.secrets[*].name}", "other")
}

func TestIdentityTokenSecretThatIsImmutableGetsAWarningBeyondUpstream(t *testing.T) {
	s := shared(t)
	s.create("sa/robot", "")
	s.tokenSecret("frozen", "robot", "immutable: true")
	s.awaitEvent("frozen", "FailedToFillToken")
}
