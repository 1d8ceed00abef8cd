package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/programs"
)

const namespace = "tour"

// The API server warns that Endpoints are deprecated.
var warnings = regexp.MustCompile(`(?m)^Warning: .*\n`)

// A guide works the cluster with kubectl, and narrates. After its first failure it does nothing,
// so that a step reads as a plain list.
type guide struct {
	cluster *lab.Cluster
	manager *lab.Manager
	err     error
}

func (g *guide) say(format string, args ...any) {
	if g.err == nil {
		fmt.Printf(format+"\n", args...)
	}
}

// kubectl shows a command and what it prints.
func (g *guide) kubectl(command string) { g.show("", command) }

// apply creates an object from YAML.
func (g *guide) apply(manifest string) { g.show(manifest, "apply -f -") }

func (g *guide) show(stdin, command string) {
	if g.err != nil {
		return
	}
	g.say("$ kubectl %s", command)
	var out string
	out, g.err = g.try(stdin, command)
	for line := range strings.Lines(out) {
		g.say("    %s", strings.TrimRight(line, "\n"))
	}
}

// minikcm shows one of minikcm's own commands, and what it prints.
func (g *guide) minikcm(command string) {
	if g.err != nil {
		return
	}
	g.say("$ minikcm %s", command)
	cmd := exec.Command(lab.Subject(), append(strings.Fields(command), "--namespace="+namespace, "--kubeconfig="+g.cluster.Path("admin.conf"))...)
	out, err := cmd.CombinedOutput()
	for line := range strings.Lines(string(out)) {
		g.say("    %s", strings.TrimRight(line, "\n"))
	}
	const thereAreChanges = 2
	if err != nil && cmd.ProcessState.ExitCode() != thereAreChanges {
		g.err = fmt.Errorf("minikcm %s: %w", command, err)
	}
}

func (g *guide) try(stdin, command string) (string, error) {
	out, err := g.cluster.Kubectl(stdin, strings.Fields("--namespace="+namespace+" "+command)...)
	if err != nil {
		return "", fmt.Errorf("kubectl %s: %w: %s", command, err, out)
	}
	return warnings.ReplaceAllString(out, ""), nil
}

// await waits for an answer that satisfies done, and returns its words.
// The query is the arguments of kubectl get, and the path is JSONPath without blanks.
func (g *guide) await(what, query, path string, done func(words []string) bool) (words []string) {
	if g.err != nil {
		return nil
	}
	var exit error
	g.err = programs.During(os.Stdout, "waiting until "+what, func() error {
		return lab.Poll(lab.Startup, func() error {
			if code, exited := g.manager.Wait(time.Millisecond); exited {
				exit = fmt.Errorf("the manager exited with status %d", code)
				return nil
			}
			out, err := g.try("", "get --ignore-not-found "+query+" -o jsonpath="+path)
			if words = strings.Fields(out); err == nil && !done(words) {
				return fmt.Errorf("it never became true that %s: saw %q", what, words)
			}
			return err
		})
	})
	if exit != nil {
		g.err = exit
	}
	return words
}

// awaitCount waits until a query has n answers.
func (g *guide) awaitCount(what string, n int, query, path string) []string {
	return g.await(what, query, path, func(words []string) bool { return len(words) == n })
}

// runningPods waits until an application has n running pods, and names them.
func (g *guide) runningPods(app string, n int) []string {
	return g.awaitCount(fmt.Sprintf("%d pods run", n), n, "pods -l app="+app+" --field-selector=status.phase=Running", "{.items[*].metadata.name}")
}

// first is empty after a failure.
func first(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return words[0]
}
