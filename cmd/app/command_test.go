package app

import (
	"bufio"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/cobra"

	"github.com/minikcm/minikcm/loop"
)

// asCommand makes the test binary behave as minikcm: logging and signals belong to a whole process.
const asCommand = "MINIKCM_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		Main()
	}
	m.Run()
}

func process(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = append(os.Environ(), asCommand+"=1", "KUBERNETES_SERVICE_HOST=")
	return cmd
}

func output(t *testing.T, args ...string) (text string, status int) {
	t.Helper()
	cmd := process(t, args...)
	out, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatal(err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

func TestQuestionsAreAnswered(t *testing.T) {
	for line, want := range map[string]string{
		"--version":                         "Kubernetes v1.37.2+minikcm.0.2.0\n",
		"version":                           "minikcm 0.2.0\nIt serves Kubernetes 1.31 to 1.37",
		"--version=raw":                     "version=0.2.0 kubernetes=v1.37.2 ",
		"--concurrent_rc_syncs=2 --version": "Kubernetes v1.37.2+",
		"--help":                            "\nLeader election:\n  --leader-elect=true ",
		"controllers":                       " replicaset-controller ",
		"controllers --help":                "Usage:\n  minikcm controllers",
	} {
		if got, status := output(t, strings.Fields(line)...); status != 0 || !strings.Contains(got, want) {
			t.Errorf("%s: got status %d and %q, want %q", line, status, got, want)
		}
	}
}

func TestEveryHelpHasAnExample(t *testing.T) {
	root := newCommand()
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for commands := []*cobra.Command{root.Command}; len(commands) > 0; commands = append(commands[1:], commands[0].Commands()...) {
		var out strings.Builder
		root.SetOut(&out)
		root.help(commands[0], nil)
		_, example, _ := strings.Cut(out.String(), "\nExample:\n")
		if first, _, _ := strings.Cut(example, "\n"); !strings.Contains(first, "minikcm") {
			t.Errorf("the help of %s has no example", commands[0].CommandPath())
		}
	}
}

func TestMistakesGetOneLine(t *testing.T) {
	for want, args := range map[string][]string{
		"a comment after a backslash":       {"--port=0", `\`, "#", "the", "--old", "port"},
		"move the comments above ExecStart": {"#comment"},
		"after an equals sign":              {"--leader-elect", "false"},
		"neither a flag nor a command":      {"controllerz"},
		"did you mean --kubeconfig?":        {"--kube-config=x"},
		"write 5s":                          {"--node-monitor-period=5"},
		"--kubeconfig: it is required":      {""},
		"--kubeconfig: open two; lines":     {"--kubeconfig=two\nlines"},
		"--logging-format=xml: ":            {"--logging-format=xml"},
		"--log-flush-frequency=0s: ":        {"--log-flush-frequency=0s"},
		"--vmodule=a=1: ":                   {"--logging-format=json", "--vmodule=a=1"},
		"true, false or raw":                {"--version=maybe"},
		`"err":"--kubeconfig: open absent`:  {"--logging-format=json", "--log-json-split-stream", "--kubeconfig=absent"},
	} {
		if got, status := output(t, args...); status != 1 || strings.Count(got, "\n") != 1 || !strings.Contains(got, want) {
			t.Errorf("%q: got status %d and %q, want one line with %q", args, status, got, want)
		}
	}
}

func TestASignalEndsAWaitingManagerCleanly(t *testing.T) {
	unready := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer unready.Close()
	for _, signal := range []os.Signal{syscall.SIGTERM, syscall.SIGINT} {
		cmd := process(t, "--master="+unready.URL, "--secure-port=0", "--logging-format=json", "--cloud-config=other")
		stderr, err := cmd.StderrPipe()
		if err := errors.Join(err, cmd.Start()); err != nil {
			t.Fatal(err)
		}
		warnings := 0
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			if !json.Valid(lines.Bytes()) {
				t.Errorf("not JSON: %s", lines.Text())
			}
			if strings.Contains(lines.Text(), "--cloud-config has no effect") {
				warnings++
				_ = cmd.Process.Signal(signal) // Wait tells how it ended
			}
		}
		if err := cmd.Wait(); err != nil || warnings != 1 {
			t.Errorf("%v: ended with %v after %d warnings, want a clean exit after one", signal, err, warnings)
		}
	}
}

func TestExtraLoopsAreListed(t *testing.T) {
	setup := func(*loop.Loop) {}
	c := newCommand(
		loop.Spec{Name: "mine", Alias: "my", Account: "me", Setup: setup},
		loop.Spec{Name: "rare", OffByDefault: true, Setup: setup},
		loop.Spec{Name: "empty"})
	var out strings.Builder
	c.SetOut(&out)
	status := execute(t.Context(), c, []string{"controllers"})
	const want = "mine my me on rare - - off empty - - absent"
	if got := strings.Join(strings.Fields(out.String()), " "); status != 0 || !strings.HasSuffix(got, want) {
		t.Errorf("got status %d and %q, want it to end in %q", status, got, want)
	}
}

func TestRegistryDescribesTheProcess(t *testing.T) {
	families, err := newRegistry().Gather()
	if err != nil {
		t.Fatal(err)
	}
	missing := map[string]string{
		"kubernetes_build_info": "v1.37.2", "minikcm_build_info": "0.2.0", "go_goroutines": "", "process_start_time_seconds": "",
	}
	for _, family := range families {
		if strings.Contains(family.String(), missing[family.GetName()]) {
			delete(missing, family.GetName())
		}
	}
	if len(missing) > 0 {
		t.Errorf("missing or wrong: %v", slices.Sorted(maps.Keys(missing)))
	}
}
