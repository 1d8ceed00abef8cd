package provider

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/minikcm/minikcm/loop"
)

func TestAPanicIsAnErrorWhoseBriefFormHasNoStack(t *testing.T) {
	_, err := limited(t.Context(), &Provider{}, loop.Outside{}, time.Minute, func(context.Context) (none, error) { panic("no client") })
	if err == nil || Brief(err) != "panic: no client" {
		t.Errorf("got %v", err)
	}
}

func TestACallThatIsGivenUpIsNotedUntilItReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, about := &Provider{}, loop.Outside{Kind: "Instance"}
		_, err := limited(t.Context(), c, about, time.Minute, func(context.Context) (none, error) {
			time.Sleep(time.Hour)
			return none{}, nil
		})
		if _, noted := c.abandoned.Load(about); err == nil || !noted {
			t.Errorf("a call of an hour has returned %v, and is noted: %t", err, noted)
		}
		time.Sleep(time.Hour)
		if _, noted := c.abandoned.Load(about); noted {
			t.Error("the call has returned, and is still noted")
		}
	})
}
