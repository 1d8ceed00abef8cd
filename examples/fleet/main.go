// Fleet runs a controller manager for each kubeconfig in a folder, as the files come, change and go.
//
//	fleet [-listen ADDRESS] FOLDER [flags of kube-controller-manager]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/minikcm/minikcm"
	"github.com/minikcm/minikcm/options"
)

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "where to serve /metrics and /readyz/FILE, without authentication")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("usage: fleet [-listen ADDRESS] FOLDER [flags of kube-controller-manager]")
	}
	_, folderErr := os.ReadDir(flag.Arg(0))
	listener, listenErr := net.Listen("tcp", *address)
	if err := errors.Join(folderErr, listenErr, checkFlags(flag.Args()[1:])); err != nil {
		log.Fatal(err)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50) // The command does the same. The library leaves the collector to its host.
	}
	registry := prometheus.NewRegistry()
	f := &fleet{
		folder: flag.Arg(0), tenants: map[string]*tenant{},
		options: []minikcm.Option{minikcm.Loops("*"), minikcm.Lease(), minikcm.Metrics(registry), minikcm.Flags(flag.Args()[1:]...)},
	}
	http.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	http.HandleFunc("GET /readyz/{file}", func(w http.ResponseWriter, r *http.Request) {
		if err := f.ready(r.PathValue("file")); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
	go func() { log.Fatal(http.Serve(listener, nil)) }()

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	defer f.running.Wait() // Each manager releases its Lease as it stops.
	for ctx.Err() == nil {
		if err := f.scan(ctx); err != nil {
			log.Print("Keeping the managers that run: ", err)
		}
		pause(ctx, time.Second)
	}
}

// checkFlags refuses keys and CAs, since a certificate or a token that one tenant has had signed would be valid for all.
func checkFlags(flags []string) error {
	for _, arg := range flags {
		if name, _, _ := strings.Cut(arg, "="); strings.HasPrefix(name, "--") && strings.HasSuffix(name, "-file") {
			return fmt.Errorf("%s would give every cluster one key or CA", name)
		}
	}
	return options.New().Parse(flags)
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
