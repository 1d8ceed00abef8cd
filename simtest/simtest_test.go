package simtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

var _ TB = testing.TB(nil)

// A fakeTest keeps what Start tells a test.
type fakeTest struct {
	log, failures []string
	cleanups      []func()
}

func (f *fakeTest) Helper()                      {}
func (f *fakeTest) Cleanup(cleanup func())       { f.cleanups = append(f.cleanups, cleanup) }
func (f *fakeTest) Logf(format string, a ...any) { f.log = append(f.log, fmt.Sprintf(format, a...)) }
func (f *fakeTest) Errorf(format string, a ...any) {
	f.failures = append(f.failures, fmt.Sprintf(format, a...))
}
func (f *fakeTest) Fatalf(format string, a ...any) { f.Errorf(format, a...) }

func (f *fakeTest) end() {
	for _, cleanup := range f.cleanups {
		cleanup()
	}
}

// useStandIn also requires that the test leaves no kubeconfig behind.
func useStandIn(t *testing.T) {
	t.Setenv("TEST_ASSET_MINIKCM", standIn)
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	t.Cleanup(func() {
		if left, err := os.ReadDir(temporary); err != nil || len(left) > 0 {
			t.Errorf("the temporary folder holds %v, with the error %v", left, err)
		}
	})
}

func TestStartLogsToTheTestAndStopsAtCleanUp(t *testing.T) {
	useStandIn(t)
	test := &fakeTest{}
	Start(test, []byte("work"), "--nodes=5")
	test.end()
	slices.Sort(test.log)
	want := []string{"minikcm: Ready: 3 nodes", "minikcm: running simulate --nodes=5", "minikcm: stopped"}
	if !slices.Equal(test.log, want) || test.failures != nil {
		t.Errorf("the log is %q and the failures are %q, want the log %q", test.log, test.failures, want)
	}
}

func TestStartFailsTheTestWithTheReason(t *testing.T) {
	for kubeconfig, reason := range map[string]string{
		"refuse":     "starting the simulation: minikcm has ended: exit status 1: the cluster has a live kubelet",
		"stop badly": "stopping the simulation: exit status 1: the Lease was not released",
		"\n":         "starting the simulation: the kubeconfig is empty",
	} {
		t.Run(kubeconfig, func(t *testing.T) {
			useStandIn(t)
			test := &fakeTest{}
			Start(test, []byte(kubeconfig))
			test.end()
			if !slices.Equal(test.failures, []string{reason}) {
				t.Errorf("the failures are %q, want %q", test.failures, reason)
			}
		})
	}
}

func TestStopReportsAProgramThatHadEnded(t *testing.T) {
	useStandIn(t)
	simulation, err := Launch(context.Background(), []byte("work"), nil)
	must(t, err)
	simulation.kill()
	expectIn(t, simulation.Stop(), "minikcm has ended: signal: killed")
	expectIn(t, simulation.Stop(), "minikcm has ended: signal: killed")
}

func TestTheContextLimitsOnlyTheStart(t *testing.T) {
	useStandIn(t)
	ctx, cancel := context.WithCancel(context.Background())
	var log strings.Builder
	simulation, err := Launch(ctx, []byte("work"), &log)
	cancel()
	must(t, err)
	must(t, simulation.Stop())
	expectIn(t, log.String(), "Ready: 3 nodes\n", "stopped\n")

	ctx, cancel = context.WithCancel(context.Background())
	defer cancel()
	_, err = Launch(ctx, []byte("hang"), &lineWriter{each: func(line string) {
		if line == "hanging" {
			cancel()
		}
	}})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("a start that was cancelled gave the error %v", err)
	}
}

func TestSkipAndExplainAskTheProgram(t *testing.T) {
	useStandIn(t)
	ctx := context.Background()
	over, cancel := context.WithCancel(ctx)
	cancel()

	working := Start(t, []byte("work"))
	must(t, working.Skip(ctx, time.Minute))
	expectIn(t, working.Skip(ctx, -time.Minute), "the clock only moves forward")
	if err := working.Skip(over, time.Minute); !errors.Is(err, context.Canceled) {
		t.Errorf("a skip that was cancelled gave the error %v", err)
	}
	for _, answer := range [][2]string{
		{working.Explain(ctx, "shop", "deployment/web"), "the answer to explain deployment/web -n shop"},
		{working.Explain(over, "shop", "job/backup"), "the answer to explain job/backup -n shop"},
		{working.Explain(ctx, "", "node/minikcm"), "the answer to explain node/minikcm"},
	} {
		if answer[0] != answer[1] {
			t.Errorf("got %q, want %q", answer[0], answer[1])
		}
	}

	deaf := Start(t, []byte("deaf"))
	expectIn(t, deaf.Skip(ctx, 90*time.Second), "no answer to simulate skip 1m30s")
	expectIn(t, deaf.Explain(ctx, "shop", "deployment/web"), "no answer to explain deployment/web", "exit status 1")
}

func TestTheProgramIsFoundAsEnvtestsAre(t *testing.T) {
	assets := t.TempDir()
	must(t, os.Symlink(standIn, filepath.Join(assets, "minikcm")))
	built.program = "/built/minikcm"
	t.Cleanup(func() { built.program = "" })
	for _, c := range []struct{ name, named, assets, want string }{
		{"the named file comes first", standIn, assets, standIn},
		{"the assets come next", "", assets, filepath.Join(assets, "minikcm")},
		{"assets without it lead to the build", "", t.TempDir(), built.program},
		{"a named file that is missing is an error", filepath.Join(assets, "absent"), assets, "TEST_ASSET_MINIKCM: "},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Setenv("TEST_ASSET_MINIKCM", c.named)
			t.Setenv("KUBEBUILDER_ASSETS", c.assets)
			got, err := findProgram(context.Background(), func(string) {})
			if err != nil {
				got = err.Error()
			}
			expectIn(t, got, c.want)
		})
	}
}

func TestLinesArePassedOnWhole(t *testing.T) {
	var lines []string
	writer := &lineWriter{each: func(line string) { lines = append(lines, line) }}
	for _, piece := range []string{"Rea", "dy: yes\n\nsecond\nth", "ird"} {
		fmt.Fprint(writer, piece)
	}
	writer.flush()
	if want := []string{"Ready: yes", "second", "third"}; !slices.Equal(lines, want) {
		t.Errorf("got %q, want %q", lines, want)
	}
}
