package lab

import (
	"errors"
	"os"
	"syscall"
)

// Snapshot copies etcd's data. The function that it returns stops the control plane, puts the
// copy back with no revision bump, and starts it again. Simulated nodes do not survive that.
// The managers given are frozen meanwhile: as behind a load balancer, they never meet a server
// that is still starting, whose refusals would make them list afresh by luck.
func (c *Cluster) Snapshot() (restore func(...*Manager)) {
	data, saved := c.Path("etcd"), c.Path("snapshot")
	c.etcd.Signal(syscall.SIGSTOP)
	err := os.CopyFS(saved, os.DirFS(data))
	c.etcd.Signal(syscall.SIGCONT)
	check(err)
	return func(managers ...*Manager) {
		for _, m := range managers {
			m.Signal(syscall.SIGSTOP)
			defer m.Signal(syscall.SIGCONT)
		}
		c.APIServer.Kill()
		c.etcd.Kill()
		check(errors.Join(os.RemoveAll(data), os.Rename(saved, data)))
		c.etcd = c.Run(c.etcd.cmd.Path, c.etcd.cmd.Args[1:]...)
		c.StartAPIServer()
	}
}
