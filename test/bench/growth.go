package main

import (
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/minikcm/minikcm/test/lab"
)

// growth runs the real binary on each simulated shape whose name contains only.
func (b *bench) growth(only string) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "simulated cluster\tsteady RSS MiB\tpeak RSS MiB\tstart-up CPU s\tCPU ms for one pod's change")
	for _, sh := range shapes {
		if !strings.Contains(sh.name, only) {
			continue
		}
		log.Print("simulating ", sh.name)
		fmt.Fprintf(table, "%s\t%s\n", sh.name, b.simulate(sh))
	}
	_ = table.Flush()
}

func (b *bench) simulate(sh shape) (row string) {
	const idle = 30 * time.Millisecond
	s := newSynthetic()
	sample := sh.build(s)
	server := httptest.NewServer(s)
	defer server.Close()
	start := func(flags ...string) *lab.Process {
		// The simulated nodes send no heartbeats, and cannot be patched.
		return b.Run(lab.Subject(), append([]string{"--master=" + server.URL, "--leader-elect=false", "--secure-port=0", "--root-ca-file=" + b.Path("ca.crt"),
			"--node-monitor-grace-period=24h", "--controllers=*,-ttl"}, flags...)...)
	}
	// A first run writes the statuses and endpoints, so that the second starts on a settled cluster.
	first := start()
	awaitIdle(first, idle)
	first.Kill()

	m := b.profiled(sh.name, start)
	defer m.Kill()
	awaitIdle(m, idle)
	startup := m.CPU()
	time.Sleep(10 * time.Second)
	row = fmt.Sprintf("%.0f\t%.0f\t%.1f\t", m.MemoryMiB("VmRSS"), m.MemoryMiB("VmHWM"), startup.Seconds())
	if len(sample) == 0 {
		return row
	}
	before := m.CPU()
	for _, pod := range sample {
		lab.MarkRunning(pod, false)
		s.add("pods", pod)
		time.Sleep(10 * time.Millisecond)
	}
	awaitIdle(m, idle)
	return row + fmt.Sprintf("%.1f", (m.CPU()-before).Seconds()*1e3/float64(len(sample)))
}

// profiled starts a manager and, if -profiles asks for it, keeps a CPU profile of its first minute.
func (b *bench) profiled(name string, start func(flags ...string) *lab.Process) *lab.Process {
	if b.profiles == "" {
		return start()
	}
	port := lab.FreePort()
	m := start("--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", port), "--client-ca-file="+b.Path("ca.crt"),
		"--authorization-kubeconfig="+b.Path("controller-manager.conf"))
	b.who.name, b.manager = subject, &lab.Manager{Process: m, URL: fmt.Sprint("https://127.0.0.1:", port)}
	check(lab.Poll(lab.Startup, func() error {
		_, err := b.Page(b.manager, "/metrics")
		return err
	}))
	b.keepProfile(name, "profile?seconds=60")
	return m
}

// awaitIdle waits until a process has used no more than some CPU time in two seconds.
func awaitIdle(m *lab.Process, most time.Duration) {
	for before := -time.Second; m.CPU()-before > most; time.Sleep(2 * time.Second) {
		before = m.CPU()
	}
}
