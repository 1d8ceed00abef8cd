package main

import (
	"log"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// inspect times minikcm's plan beside some what-ifs. Upstream has no such commands.
func (b *bench) inspect() {
	if b.who.name != subject {
		return
	}
	commands := []string{
		"plan", "plan --delete deployment/app-0 -n team-0", "plan --delete namespace/team-0", "plan --delete node/node-0",
	}
	const rounds, thereAreChanges = 3, 2
	times := map[string][]time.Duration{}
	for range rounds {
		for _, command := range commands {
			cmd := exec.Command(b.who.bin, append(strings.Fields(command), "--kubeconfig", b.Path("admin.conf"))...)
			began := time.Now()
			out, err := cmd.CombinedOutput()
			if err != nil && cmd.ProcessState.ExitCode() != thereAreChanges {
				log.Panicf("minikcm %s: %v\n%s", command, err, out)
			}
			times[command] = append(times[command], time.Since(began))
		}
	}
	for _, command := range commands {
		slices.Sort(times[command])
		b.record(command+" s", times[command][rounds/2].Seconds())
	}
}
