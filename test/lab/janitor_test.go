package lab

import (
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

// The kernel closes the lifeline when its holder dies, so closing it stands for a crash.
func TestJanitorClearsProcessesAndFilesOnceItsLifelineCloses(t *testing.T) {
	for _, keep := range []bool{false, true} {
		dir := t.TempDir()
		j := newJanitor(dir, keep)
		cmd := exec.Command("/bin/sh", "-c", "sleep 600 & echo; wait")
		output := OK(cmd.StdoutPipe())(t)
		j.adopt(cmd)
		Must(t, cmd.Start())
		OK(output.Read(make([]byte, 1)))(t)
		Must(t, cmd.Process.Signal(syscall.SIGSTOP))

		j.clear()
		OK(io.ReadAll(output))(t) // This ends only when the grandchild has, too.
		if err := cmd.Wait(); err == nil {
			t.Error("the child was not killed")
		}
		if _, err := os.Stat(dir); (err == nil) != keep {
			t.Errorf("with keep=%v, looking for the folder gives %v", keep, err)
		}
	}
}
