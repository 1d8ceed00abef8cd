package refusal

import (
	"errors"
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/minikcm/minikcm/internal/kube"
)

func TestAPostponedRequestIsNeverNamedAsTheCause(t *testing.T) {
	batch := errors.Join(fmt.Errorf("deleting: %w", kube.ErrNoSeat), errors.Join(kube.ErrNoSeat, errors.New("denied")))
	if got := Describe(batch, ""); got != "denied" {
		t.Errorf("the cause is %q", got)
	}
}

// A refusal that reads differently at each try would be written at each try.
func FuzzRefusal(f *testing.F) {
	f.Add("web", `exceeded quota: "few"`)
	f.Add("a123456789.123456789-123456789-123456789-123456789-123456789-123", "\"bcdfg\"\nmore")
	f.Fuzz(func(t *testing.T, owner, cause string) {
		if len(validation.IsDNS1123Subdomain(owner)) > 0 {
			return
		}
		prefix := owner + "-"
		word := func(suffix string) string {
			return Describe(fmt.Errorf("pods %q is forbidden: %s", prefix[:min(len(prefix), 58)]+suffix, cause), prefix)
		}
		if first, second := word("bcdfg"), word("x2459"); first != second {
			t.Errorf("%q, and then %q", first, second)
		}
	})
}

func TestRefusalReadsTheSameEachTime(t *testing.T) {
	err := errors.Join(errors.New(`pods "web-x7k2p" is forbidden: exceeded quota "team-bcdfg"`), errors.New("another"))
	if got, want := Describe(err, "web-"), `pods "web-" is forbidden: exceeded quota "team-bcdfg"`; got != want {
		t.Errorf("got %s", got)
	}
}
