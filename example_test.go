package minikcm_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/minikcm/minikcm"
)

// config stands for what envtest's Environment.Start returns.
var config = &rest.Config{Host: "https://127.0.0.1:6443"}

// With no options, deletion cascades and namespaces end.
func ExampleStart() {
	manager, err := minikcm.Start(context.Background(), config)
	if err != nil {
		log.Fatal(err)
	}
	// The test goes here.
	if err := manager.Stop(); err != nil {
		log.Fatal(err)
	}
}

// Options are checked before anything is sent.
func ExampleLoops() {
	_, err := minikcm.Start(context.Background(), config, minikcm.Loops("deploymnet"))
	fmt.Println(err)
	// Output: minikcm: --controllers: unknown controller "deploymnet": did you mean deployment-controller?
}

// A loop that needs a key asks for it, by the flag to give to Flags.
func ExampleFlags() {
	_, err := minikcm.Start(context.Background(), config, minikcm.Loops("serviceaccount-token"), minikcm.Flags("--concurrent-gc-syncs=4"))
	fmt.Println(err)
	// Output: minikcm: serviceaccount-token-controller cannot run: it needs --service-account-private-key-file
}

// A Job's deadline passes when the test says so.
func ExampleClock() {
	clock := clocktesting.NewFakeClock(time.Now())
	manager, err := minikcm.Start(context.Background(), config, minikcm.Loops("job"), minikcm.SimulatedNode(), minikcm.Clock(clock))
	if err != nil {
		log.Fatal(err)
	}
	// Create a Job, and wait until it has a start time. Then:
	clock.Step(time.Hour)
	if err := manager.Stop(); err != nil {
		log.Fatal(err)
	}
}
