package kube

import (
	"context"
	"net"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"github.com/minikcm/minikcm/internal/base/panics"
)

// WithOwnConnections returns a config whose connections client-go shares with no other, and a function that closes them, idle or not.
// The next session then inherits no connection to an API server that has frozen, and a program that embeds minikcm loses none of its own.
func WithOwnConnections(config *rest.Config) (own *rest.Config, closeAll func()) {
	own = rest.CopyConfig(config)
	if own.Dial == nil {
		own.Dial = (&net.Dialer{Timeout: 30 * time.Second}).DialContext
	}
	dialer := connrotation.NewDialer(own.Dial)
	var closed atomic.Bool
	own.Dial = func(ctx context.Context, network, address string) (conn net.Conn, err error) {
		err = panics.Catch(func() (err error) { // net/http dials on a goroutine of its own.
			conn, err = dialer.DialContext(ctx, network, address)
			return err
		})
		// A dial can outlast the request that began it, and so the session.
		if closed.Load() {
			dialer.CloseAll()
		}
		return conn, err
	}
	return own, func() {
		closed.Store(true)
		dialer.CloseAll()
	}
}
