// This program stands in for minikcm in the helper's own tests. The content of its kubeconfig says how it behaves.
// The scenario suite simulation runs the helper with the real program.
package main

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
)

const edition = "first"

func main() {
	args := os.Args[1:]
	if len(args) == 0 {
		fmt.Print(edition)
		return
	}
	at := slices.Index(args, "--kubeconfig")
	path := args[at+1]
	behaviour, err := os.ReadFile(path)
	if err != nil {
		fail(err.Error())
	}
	command := strings.Join(slices.Delete(args, at, at+2), " ")
	switch {
	case !strings.HasPrefix(command, "explain") && !strings.HasPrefix(command, "simulate skip"):
		simulate(string(behaviour), command)
	case string(behaviour) == "deaf":
		fail("no answer to " + command)
	default:
		fmt.Println("the answer to " + command)
	}
}

func simulate(behaviour, command string) {
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	fmt.Fprintln(os.Stderr, "running "+command)
	switch behaviour {
	case "refuse":
		fail("the cluster has a live kubelet")
	case "hang":
		fmt.Println("hanging")
	default:
		fmt.Println("Ready: 3 nodes")
	}
	<-terminated
	if behaviour == "stop badly" {
		fail("the Lease was not released")
	}
	fmt.Fprint(os.Stderr, "stopped")
}

func fail(reason string) {
	fmt.Fprintln(os.Stderr, reason)
	os.Exit(1)
}
