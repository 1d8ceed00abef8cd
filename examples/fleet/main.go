// Fleet runs a controller manager for each kubeconfig in a folder, as the files come, change and go.
//
//	fleet [-listen ADDRESS] FOLDER [flags of kube-controller-manager]
package main

import (
	"context"
	"flag"
	"log"
	"net"
	"net/http"
	"os/signal"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/minikcm/minikcm"
)

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "where to serve /metrics and /readyz/FILE, without authentication")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("usage: fleet [-listen ADDRESS] FOLDER [flags of kube-controller-manager]")
	}
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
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

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
