package simtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// readyLimit is generous because test machines are busy. It does not include the build.
	readyLimit = 2 * time.Minute
	// stopLimit is how long the program may take to end before it is killed.
	stopLimit = 30 * time.Second
)

// A Simulation is a running "minikcm simulate". The program ends with the process that started it, even if that is killed.
type Simulation struct {
	program    string
	kubeconfig string // the path of a file that has a temporary folder to itself
	process    *os.Process

	ready chan struct{}
	ended chan struct{}
	// exit is nil if the program ended with success, and otherwise holds its reason. It is set before ended is closed.
	exit error

	stopOnce  sync.Once
	stopError error
}

// Launch is [Start] for TestMain, where there is no test. The caller calls [Simulation.Stop].
// The context limits only the start, with its build. The program's output goes to log, which may be nil.
func Launch(ctx context.Context, kubeconfig []byte, log io.Writer, flags ...string) (*Simulation, error) {
	if log == nil {
		log = io.Discard
	}
	return launch(ctx, kubeconfig, func(line string) { fmt.Fprintln(log, line) }, flags)
}

func launch(ctx context.Context, kubeconfig []byte, log func(line string), flags []string) (*Simulation, error) {
	// With an empty kubeconfig, a Kubernetes client may fall back on a real cluster.
	if strings.TrimSpace(string(kubeconfig)) == "" {
		return nil, errors.New("starting the simulation: the kubeconfig is empty")
	}
	program, err := findProgram(ctx, log)
	if err != nil {
		return nil, fmt.Errorf("finding minikcm: %w", err)
	}
	dir, err := os.MkdirTemp("", "simtest-")
	if err != nil {
		return nil, fmt.Errorf("starting the simulation: %w", err)
	}
	s := &Simulation{program: program, kubeconfig: filepath.Join(dir, "kubeconfig"), ready: make(chan struct{}), ended: make(chan struct{})}
	err = os.WriteFile(s.kubeconfig, kubeconfig, 0o600)
	if err == nil {
		err = s.spawn(log, flags)
	}
	if err == nil {
		err = s.awaitReady(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting the simulation: %w", err), os.RemoveAll(dir))
	}
	return s, nil
}

func (s *Simulation) spawn(log func(line string), flags []string) error {
	var logging sync.Mutex
	logInTurn := func(line string) {
		logging.Lock()
		defer logging.Unlock()
		log(line)
	}
	markReady := sync.OnceFunc(func() { close(s.ready) })
	stdout := &lineWriter{each: func(line string) {
		logInTurn(line)
		if strings.HasPrefix(line, "Ready:") {
			markReady()
		}
	}}
	stderr := &lineWriter{each: logInTurn}

	cmd := exec.Command(s.program, append([]string{"simulate", "--kubeconfig", s.kubeconfig}, flags...)...)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	// A credential plugin could outlive the program and hold its output open.
	cmd.WaitDelay = stopLimit
	if err := cmd.Start(); err != nil {
		return err
	}
	s.process = cmd.Process
	go func() {
		defer close(s.ended)
		err := cmd.Wait()
		stdout.flush()
		stderr.flush()
		if err != nil {
			s.exit = fmt.Errorf("%w: %s", err, cmp.Or(stderr.last, "it printed no reason"))
		}
	}()
	return nil
}

// awaitReady leaves no process behind if it fails.
func (s *Simulation) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readyLimit)
	defer cancel()
	select {
	case <-s.ready:
		return nil
	case <-s.ended:
		return s.endedEarly()
	case <-ctx.Done():
		s.kill()
		return fmt.Errorf("minikcm is not ready: %w", ctx.Err())
	}
}

// Stop ends the simulation and waits for that. It returns an error if the program had already ended, or does not end cleanly.
// Later calls return the same result.
func (s *Simulation) Stop() error {
	s.stopOnce.Do(func() {
		if err := errors.Join(s.terminate(), os.RemoveAll(filepath.Dir(s.kubeconfig))); err != nil {
			s.stopError = fmt.Errorf("stopping the simulation: %w", err)
		}
	})
	return s.stopError
}

func (s *Simulation) terminate() error {
	if err := s.process.Signal(syscall.SIGTERM); errors.Is(err, os.ErrProcessDone) {
		<-s.ended
		return s.endedEarly()
	}
	limit := time.NewTimer(stopLimit)
	defer limit.Stop()
	select {
	case <-s.ended:
		return s.exit
	case <-limit.C:
		s.kill()
		return fmt.Errorf("minikcm was killed, since it still ran %v after SIGTERM", stopLimit)
	}
}

func (s *Simulation) kill() {
	// The only failure is that the process has ended already.
	_ = s.process.Kill()
	<-s.ended
}

func (s *Simulation) endedEarly() error {
	if s.exit == nil {
		return errors.New("minikcm has ended, and gave no reason")
	}
	return fmt.Errorf("minikcm has ended: %w", s.exit)
}
