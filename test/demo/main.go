// Demo starts a real control plane whose only controller manager is minikcm, and gives a narrated tour.
// On a terminal the cluster then stays up until Ctrl-C. Arguments are passed on to the manager.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"golang.org/x/term"
	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/programs"
)

// quickNodeChecks spares the audience the 50 seconds that a node may be silent by default.
var quickNodeChecks = []string{"--node-monitor-period=1s", "--node-monitor-grace-period=8s"}

func main() {
	klog.SetLogger(klog.New(nil))
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run() error {
	bin := lab.Subject()
	fmt.Printf("Starting etcd, kube-apiserver 1.%d, three simulated nodes and %s.\n", lab.Minor(), filepath.Base(bin))
	var c *lab.Cluster
	_ = programs.During(os.Stdout, "waiting for kube-apiserver", func() error {
		c = lab.Start()
		return nil
	})
	defer c.Stop()
	c.StartScheduler()
	c.Nodes.AddThree()
	manager := c.StartManager(bin, append(quickNodeChecks, os.Args[1:]...)...)

	g := &guide{cluster: c, manager: manager}
	for i, step := range tour {
		fmt.Printf("\n== %d/%d  %s\n", i+1, len(tour), step.title)
		if step.play(g); g.err != nil {
			return fmt.Errorf("%w\nThe manager's log ends:\n%s", g.err, manager.LogTail(20))
		}
	}
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		fmt.Println("\nThat was the tour. On a terminal, the cluster stays up for you to try.")
		return nil
	}
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	fmt.Printf(`
That was the tour. To try the cluster yourself, in another terminal:

  export KUBECONFIG=%q PATH=%q:"$PATH"
  kubectl create deployment hello --image=hello --replicas=3

The manager serves %s/healthz and logs to %s.
Ctrl-C stops everything.
`, c.Path("admin.conf"), lab.Tool(""), manager.URL, manager.LogFile)
	<-interrupted.Done()
	return nil
}
