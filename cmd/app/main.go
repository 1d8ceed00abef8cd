// Package app is the minikcm command, for a program that adds loops of its own to it.
package app

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/loop"
)

// Main runs the command line and exits. The extra loops join the built-in ones: --controllers chooses among
// them all, and they share the caches, credentials, metrics, health checks and leadership.
func Main(extra ...loop.Spec) { runAndExit(newCommand(extra...)) }

func runAndExit(c *command) {
	status := execute(untilSignal(), c, os.Args[1:])
	klog.Flush()
	os.Exit(status)
}

// untilSignal returns a context that the first SIGTERM or SIGINT ends. The second ends the process.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT)
	go func() {
		<-signals
		cancel()
		<-signals
		klog.Background().Info("Exiting at once on a second signal")
		klog.Flush()
		os.Exit(1)
	}()
	return ctx
}
