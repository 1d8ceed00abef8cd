// Package serving answers probes, scrapers and operators on the secure port. It asks the API server who
// a caller is and what they may do, and refuses when it cannot ask.
package serving

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"runtime"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
)

// Sources supplies what is served. Any of them may be nil. The functions are called concurrently,
// for anonymous callers too, so they must be quick and must not ask the API server.
type Sources struct {
	Metrics prometheus.Gatherer
	// Live answers /healthz and /livez, and Ready answers /readyz.
	Live, Ready func() []Check
	// Debug is given a whole path that starts with /debug/controllers/, and returns nil if it is unknown.
	Debug func(path string) http.Handler
}

// A Server holds the bound ports.
type Server struct {
	config        Config
	secure, plain net.Listener // nil if the port is 0
	tls           *tls.Config
	guard         *guard
}

// Listen binds the ports that are not 0. It does not contact the API server. Its errors name the flag at fault.
func Listen(config Config) (_ *Server, err error) {
	s := &Server{config: config}
	if config.SecurePort != 0 {
		s.guard, err = newGuard(config.Authentication, config.Authorization)
		if err != nil {
			return nil, err
		}
		s.tls, err = newTLSConfig(config, s.guard.authenticator.acceptableCAs)
		if err != nil {
			return nil, err
		}
		s.secure, err = bind(config.BindAddress, config.SecurePort, config.PermitPortSharing)
		if err != nil {
			return nil, fmt.Errorf("--bind-address and --secure-port: %w", err)
		}
	}
	if config.HealthPort != 0 {
		s.plain, err = bind(config.HealthAddress, config.HealthPort, config.PermitPortSharing)
		if err != nil {
			s.Close()
			return nil, fmt.Errorf("--address and --port: %w", err)
		}
	}
	return s, nil
}

func bind(ip net.IP, port int, shared bool) (net.Listener, error) {
	var config net.ListenConfig
	if shared {
		config.Control = sharePort
	}
	host := ""
	if len(ip) > 0 {
		host = ip.String()
	}
	return config.Listen(context.Background(), "tcp", net.JoinHostPort(host, strconv.Itoa(port)))
}

// Close frees the ports of a Server that will not be served. After Serve it does nothing.
func (s *Server) Close() {
	for _, listener := range []net.Listener{s.secure, s.plain} {
		if listener != nil {
			_ = listener.Close() // It fails only if the listener is closed already.
		}
	}
}

// Serve answers requests until ctx ends, then frees the ports and returns nil. It returns early only if a port fails.
func (s *Server) Serve(ctx context.Context, sources Sources) error {
	defer s.Close()
	group, ctx := errgroup.WithContext(ctx)
	probes := newProbes(sources)
	if s.secure != nil {
		if s.config.Profiling && s.config.ContentionProfiling {
			runtime.SetBlockProfileRate(1)
		}
		server := newHTTPServer(ctx, s.guard.protect(secureRoutes(s.config, sources, probes)))
		server.TLSConfig = s.tls
		server.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: s.config.HTTP2MaxStreams}
		server.Protocols = new(http.Protocols)
		server.Protocols.SetHTTP1(true)
		server.Protocols.SetHTTP2(!s.config.DisableHTTP2)
		run(ctx, group, server, func() error { return server.ServeTLS(s.secure, "", "") })
	}
	if s.plain != nil {
		server := newHTTPServer(ctx, plainRoutes(probes))
		run(ctx, group, server, func() error { return server.Serve(s.plain) })
	}
	<-ctx.Done()
	return group.Wait()
}

func run(ctx context.Context, group *errgroup.Group, server *http.Server, serve func() error) {
	group.Go(func() error {
		if err := serve(); !errors.Is(err, http.ErrServerClosed) {
			return fmt.Errorf("serving HTTP: %w", err)
		}
		return nil
	})
	group.Go(func() error {
		<-ctx.Done()
		// Nothing served here is worth delaying an exit for: probes and scrapers ask again.
		_ = server.Close()
		return nil
	})
}
