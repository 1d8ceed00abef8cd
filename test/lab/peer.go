package lab

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// Peer is a further API server on the cluster's store. Only a [Proxy] sends requests there, and [Cluster.Requests] leaves them out.
type Peer struct {
	Addr string

	client kubernetes.Interface
	lag    atomic.Int64
}

// AddPeer starts a further API server, and waits until it is ready.
func (c *Cluster) AddPeer() *Peer {
	port := FreePort()
	p := &Peer{Addr: fmt.Sprint("127.0.0.1:", port)}
	config := rest.CopyConfig(c.Config)
	config.Host = "https://" + p.Addr
	p.client = kubernetes.NewForConfigOrDie(config)

	relay := must(net.Listen("tcp", "127.0.0.1:0"))
	context.AfterFunc(c.ctx, func() { _ = relay.Close() })
	go p.relay(relay, strings.TrimPrefix(c.StoreURL(), "http://"))

	args := slices.DeleteFunc(slices.Clone(c.apiArgs), func(arg string) bool {
		return strings.HasPrefix(arg, "--etcd-servers=") || strings.HasPrefix(arg, "--audit-")
	})
	c.runAPIServer(p.client, append(args, "--etcd-servers=http://"+relay.Addr().String(), fmt.Sprint("--secure-port=", port)))
	c.peers = append(c.peers, p)
	return p
}

// Lag delays all that the store sends to this server. Its watches and caches then trail the other server's, and its answers are slow.
func (p *Peer) Lag(d time.Duration) { p.lag.Store(int64(d)) }

func (p *Peer) relay(listener net.Listener, storeAddr string) {
	for {
		server, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer server.Close()
			store, err := net.Dial("tcp", storeAddr)
			if err != nil {
				return
			}
			go func() {
				defer store.Close()
				_, _ = io.Copy(store, server)
			}()
			p.copyLate(server, store)
		}()
	}
}

// copyLate reads ahead, so that the lag delays a stream without narrowing it.
func (p *Peer) copyLate(to io.Writer, from io.Reader) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	chunks := make(chan chunk, 1024)
	go func() {
		defer close(chunks)
		buffer := make([]byte, 32<<10)
		for {
			n, err := from.Read(buffer)
			chunks <- chunk{slices.Clone(buffer[:n]), time.Now().Add(time.Duration(p.lag.Load()))}
			if err != nil {
				return
			}
		}
	}()
	for c := range chunks {
		time.Sleep(time.Until(c.due))
		_, _ = to.Write(c.data) // If the server has gone, the other direction closes the store's connection.
	}
}
