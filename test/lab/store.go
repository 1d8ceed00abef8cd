package lab

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/minikcm/minikcm/test/programs"
)

var kine = sync.OnceValue(func() string { return orExit(programs.FindKine(context.Background(), os.Stderr)) })

// OnKine tells whether kine, on SQLite, stands in for etcd. STORE=kine asks for that.
func OnKine() bool { return kine() != "" }

// startStore returns the URL of etcd or kine. Either keeps its data in the folder that Snapshot copies.
func (c *Cluster) startStore() string {
	data, url := c.Path("etcd"), fmt.Sprintf("http://127.0.0.1:%d", FreePort())
	if OnKine() {
		check(os.Mkdir(data, 0o700))
		c.etcd = c.Run(kine(), "--listen-address="+url, "--metrics-bind-address=0",
			"--endpoint=sqlite://"+data+"/state.db?_journal_mode=WAL&_busy_timeout=30000&_synchronous=OFF&_txlock=immediate")
		return url
	}
	peer := fmt.Sprintf("http://127.0.0.1:%d", FreePort())
	c.etcd = c.Run(Tool("etcd"), "--data-dir="+data, "--unsafe-no-fsync", "--log-level=warn",
		"--quota-backend-bytes=8000000000", "--listen-client-urls="+url, "--advertise-client-urls="+url,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	return url
}

// StoreURL is where the API server reaches etcd.
func (c *Cluster) StoreURL() string {
	for _, arg := range c.apiArgs {
		if url, ok := strings.CutPrefix(arg, "--etcd-servers="); ok {
			return url
		}
	}
	return ""
}
