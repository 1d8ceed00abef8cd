// Package simtest runs minikcm's simulated cluster beside a test's API server, such as envtest's.
//
// It starts the program "minikcm simulate", and imports only the standard library. So it adds one line to a go.mod and moves no version.
//
//	simulation := simtest.Start(t, env.KubeConfig)
//
// The program is the first of these that applies:
//
//   - The file that TEST_ASSET_MINIKCM names.
//   - The file minikcm in the folder that KUBEBUILDER_ASSETS names.
//   - The release that matches this module's version. It is built once, outside your module, into minikcm in the user's cache folder.
//     If your go.mod replaces this module with a folder, the program is built from the checkout around that folder.
package simtest

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// explainLimit keeps an API server that hangs from holding up the report of a failed test.
const explainLimit = time.Minute

// TB is the part of [testing.TB] that [Start] uses. Ginkgo's GinkgoT() has it too.
type TB interface {
	Helper()
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// Start runs a simulation until the test ends, and returns when it is ready. The kubeconfig must be an administrator's.
// The flags are those of "minikcm simulate", such as "--nodes=5".
// The program's output goes to the test's log. The test fails if the program refuses to start, or ends of its own accord.
func Start(t TB, kubeconfig []byte, flags ...string) *Simulation {
	t.Helper()
	simulation, err := launch(context.Background(), kubeconfig, func(line string) { t.Logf("minikcm: %s", line) }, flags)
	if err != nil {
		t.Fatalf("%v", err)
		return nil
	}
	t.Cleanup(func() {
		if err := simulation.Stop(); err != nil {
			t.Errorf("%v", err)
		}
	})
	return simulation
}

// Skip moves the simulation's clock forward, deadline by deadline, and returns when that is done.
// All tests that share a simulation share its clock.
func (s *Simulation) Skip(ctx context.Context, d time.Duration) error {
	if d < 0 {
		return fmt.Errorf("skipping %v: the clock only moves forward", d)
	}
	if output, err := s.ask(ctx, "simulate", "skip", d.String()); err != nil {
		return fmt.Errorf("skipping %v: %w: %s", d, err, output)
	}
	return nil
}

// Explain says what an object, such as "deployment/web", is waiting for. The namespace is empty for an object that has none.
// The text is meant for a test's log, so it holds the reason if there is no answer.
// A context that has already ended is ignored, since it is usually that of the wait that has just timed out.
func (s *Simulation) Explain(ctx context.Context, namespace, object string) string {
	if ctx.Err() != nil {
		ctx = context.WithoutCancel(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, explainLimit)
	defer cancel()
	args := []string{"explain", object}
	if namespace != "" {
		args = append(args, "-n", namespace)
	}
	output, err := s.ask(ctx, args...)
	if err != nil {
		return strings.TrimSpace(fmt.Sprintf("%s\n(minikcm explain %s: %v)", output, object, err))
	}
	return output
}

// ask runs one short command of the program on the simulation's cluster.
func (s *Simulation) ask(ctx context.Context, args ...string) (string, error) {
	output, err := exec.CommandContext(ctx, s.program, append(args, "--kubeconfig", s.kubeconfig)...).CombinedOutput()
	if err != nil && ctx.Err() != nil {
		err = ctx.Err()
	}
	return strings.TrimSpace(string(output)), err
}
