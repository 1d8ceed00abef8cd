package provider

import (
	"context"
	"errors"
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

func TestACallThatIsGivenUpBarsOnlyItsOwnObject(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &Provider{}
		call := func(name string, takes time.Duration) error {
			_, err := limited(t.Context(), c, loop.Outside{Key: loop.Key{Name: name}}, time.Minute, func(context.Context) (none, error) {
				time.Sleep(takes)
				return none{}, nil
			})
			return err
		}
		if err := call("a", time.Hour); err == nil {
			t.Fatal("a call of an hour has succeeded")
		}
		if err := call("a", 0); !errors.Is(err, errStillRunning) {
			t.Errorf("a second call about the same object has returned %v", err)
		}
		if err := call("b", time.Hour); errors.Is(err, errStillRunning) {
			t.Error("a call about another object was not made")
		}
		time.Sleep(time.Hour)
		if err := call("a", 0); err != nil {
			t.Errorf("after the first call's return, a second has failed: %v", err)
		}
	})
}
