package lab

import (
	"io"
	"os"
	"os/exec"
	"syscall"
)

// A janitor clears a cluster away however this process ends, SIGKILL and test timeouts included.
// macOS has no parent-death signal, so it is two shells that wait for the end of their input:
// the first leads the process group of the cluster and kills it, and the second then removes the files.
type janitor struct {
	lifeline        io.Closer
	killer, sweeper *exec.Cmd
}

func newJanitor(dir string, keepFiles bool) *janitor {
	sweep := `read _; rm -rf "$0" || { sleep 1; rm -rf "$0"; }`
	if keepFiles {
		sweep = `read _; true`
	}
	j := &janitor{
		// The kernel hangs up on an orphaned group that has a stopped member.
		killer:  exec.Command("/bin/sh", "-c", `trap "" HUP; read _; kill -s KILL 0`),
		sweeper: exec.Command("/bin/sh", "-c", sweep, dir),
	}
	j.lifeline = must(j.killer.StdinPipe())
	in, out, err := os.Pipe()
	check(err)
	defer in.Close()
	defer out.Close()
	j.killer.Stdout, j.sweeper.Stdin = out, in
	for _, shell := range []*exec.Cmd{j.killer, j.sweeper} {
		shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		check(shell.Start())
	}
	return j
}

// adopt makes a command that has not yet started end with the cluster.
func (j *janitor) adopt(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid, cmd.SysProcAttr.Pgid = true, j.killer.Process.Pid
}

func (j *janitor) clear() {
	_ = j.lifeline.Close()
	_ = j.killer.Wait()
	_ = j.sweeper.Wait()
}
