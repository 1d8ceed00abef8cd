package simulation

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/minikcm/minikcm/simtest"
	"github.com/minikcm/minikcm/test/lab"
)

// parentRole holds the path of a kubeconfig when this test binary is run again, to be killed.
const parentRole = "SIMULATION_PARENT"

// actAsParent launches a simulation, says so, and waits for its own input to end.
func actAsParent(path string) {
	kubeconfig, err := os.ReadFile(path)
	if err == nil {
		_, err = simtest.Launch(context.Background(), kubeconfig, nil)
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	fmt.Println("launched")
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

func TestTheSimulationEndsWithAKilledParent(t *testing.T) {
	c := bareCluster(t)
	// The parent and the simulation both inherit this pipe, so it closes when both have ended, even if nothing reaps them.
	lifeline, inherited, err := os.Pipe()
	lab.Must(t, err)
	defer lifeline.Close()
	parent := exec.Command(lab.OK(os.Executable())(t))
	parent.Env = append(os.Environ(), parentRole+"="+c.Path("admin.conf"), "TMPDIR="+c.Dir)
	parent.ExtraFiles = []*os.File{inherited}
	parent.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lab.OK(parent.StdinPipe())(t)
	output := lab.OK(parent.StdoutPipe())(t)
	lab.Must(t, parent.Start())
	lab.Must(t, inherited.Close())
	defer func() {
		_ = syscall.Kill(-parent.Process.Pid, syscall.SIGKILL)
		_ = parent.Wait()
	}()
	if said, _ := bufio.NewReader(output).ReadString('\n'); said != "launched\n" {
		t.Fatalf("the parent says %q", said)
	}

	lab.Must(t, parent.Process.Kill())
	lab.Must(t, lifeline.SetReadDeadline(time.Now().Add(lab.Patience)))
	if _, err := io.ReadAll(lifeline); err != nil {
		t.Fatalf("the simulation has outlived its parent: %v", err)
	}
}
