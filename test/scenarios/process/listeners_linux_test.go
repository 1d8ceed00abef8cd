package process

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

// listeners lists the local addresses on which a process accepts TCP, in the kernel's hexadecimal notation.
func listeners(t *testing.T, pid int) (addresses []string) {
	sockets := map[string]bool{}
	for _, fd := range lab.OK(filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid)))(t) {
		target, _ := os.Readlink(fd)
		sockets[target] = true
	}
	for _, table := range []string{"tcp", "tcp6"} {
		rows, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/%s", pid, table))
		for row := range strings.Lines(string(rows)) {
			if f := strings.Fields(row); len(f) > 9 && f[3] == "0A" && sockets["socket:["+f[9]+"]"] {
				addresses = append(addresses, f[1])
			}
		}
	}
	return addresses
}

func TestServingListensOnTheSecurePortAloneAndNotAtAllOnPortZero(t *testing.T) {
	c, free := group(t), lab.FreePort()
	for port, want := range map[int][]string{free: {fmt.Sprintf("0100007F:%04X", free)}, 0: nil} {
		t.Run(fmt.Sprint(len(want), " listeners"), func(t *testing.T) {
			m := c.Manage(t, fewLoops, fmt.Sprint("--secure-port=", port))
			atWork(t, c)
			got := listeners(t, m.PID())
			lab.Must(t, lab.Want(slices.Equal(got, want), "the listeners %v, not %v", got, want))
		})
	}
}
