package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Process is a child whose output goes to a file. It ends with its cluster.
type Process struct {
	LogFile string
	cmd     *exec.Cmd
	done    chan struct{}
}

// Run starts a program.
func (c *Cluster) Run(bin string, args ...string) *Process {
	return c.Spawn(exec.Command(bin, args...))
}

// Spawn starts a command that needs its own environment or folder.
func (c *Cluster) Spawn(cmd *exec.Cmd) *Process {
	logFile := c.Path(fmt.Sprintf("%d-%s.log", c.serial.Add(1), filepath.Base(cmd.Path)))
	out := must(os.Create(logFile))
	cmd.Stdout, cmd.Stderr = out, out
	c.janitor.adopt(cmd)
	check(cmd.Start())
	p := &Process{LogFile: logFile, cmd: cmd, done: make(chan struct{})}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.procs = append(c.procs, p)
	go func() {
		_ = p.cmd.Wait()
		_ = out.Close()
		close(p.done)
	}()
	return p
}

// PID is the process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends sig without waiting.
func (p *Process) Signal(sig syscall.Signal) { _ = p.cmd.Process.Signal(sig) }

// Kill ends the process as a crash would.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.done
}

// Wait reports the exit code, or false if the process outlives d.
func (p *Process) Wait(d time.Duration) (code int, exited bool) {
	select {
	case <-p.done:
		return p.cmd.ProcessState.ExitCode(), true
	case <-time.After(d):
		return 0, false
	}
}

// Log is everything the process has printed.
func (p *Process) Log() string { return string(must(os.ReadFile(p.LogFile))) }

// LogTail is the last n lines of Log.
func (p *Process) LogTail(n int) string {
	lines := strings.Split(strings.TrimSpace(p.Log()), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
