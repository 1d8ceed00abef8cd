// Command minikcm runs Kubernetes' control loops in place of kube-controller-manager.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/klog/v2"
)

func main() {
	status := execute(untilSignal(), newCommand(), os.Args[1:])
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
