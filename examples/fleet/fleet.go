package main

import (
	"context"
	"errors"
	"log"
	"sync"
	"sync/atomic"
	"time"

	"github.com/minikcm/minikcm"
)

type fleet struct {
	folder  string
	options []minikcm.Option
	running sync.WaitGroup

	mu      sync.Mutex
	tenants map[string]*tenant // by the file's name
}

// A tenant is one content of one file.
type tenant struct {
	kubeconfig string
	stop       context.CancelFunc
	stopped    chan struct{}
	manager    atomic.Pointer[minikcm.Manager]
}

// scan never waits for a cluster, so one that is dead delays no other.
func (f *fleet) scan(ctx context.Context) error {
	files, err := readFolder(f.folder)
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for name, t := range f.tenants {
		if _, present := files[name]; !present {
			t.stop()
			delete(f.tenants, name)
		}
	}
	for name, kubeconfig := range files {
		previous := f.tenants[name]
		if previous != nil && (kubeconfig == previous.kubeconfig || kubeconfig == "") {
			continue // A file that is empty or unreadable is probably being written.
		}
		ctx, stop := context.WithCancel(ctx)
		t := &tenant{kubeconfig: kubeconfig, stop: stop, stopped: make(chan struct{})}
		f.tenants[name] = t
		f.running.Go(func() {
			defer close(t.stopped)
			if previous != nil {
				previous.stop()
				<-previous.stopped
			}
			f.manage(ctx, name, t)
		})
	}
	return nil
}

// manage keeps a manager running until ctx ends.
func (f *fleet) manage(ctx context.Context, name string, t *tenant) {
	config, err := parse(t.kubeconfig)
	if err != nil {
		log.Printf("Refusing %q: %q", name, err)
		return
	}
	for delay := time.Second; ctx.Err() == nil; delay = min(2*delay, time.Minute) {
		began := time.Now()
		manager, err := minikcm.Start(ctx, config, append([]minikcm.Option{minikcm.Cluster(name)}, f.options...)...)
		if err == nil {
			t.manager.Store(manager)
			err = manager.Wait()
		}
		if time.Since(began) > time.Hour {
			delay = time.Second
		}
		if ctx.Err() == nil {
			log.Printf("Trying %q again in %v: %q", name, delay, err)
			pause(ctx, delay)
		}
	}
}

func (f *fleet) ready(name string) error {
	f.mu.Lock()
	t := f.tenants[name]
	f.mu.Unlock()
	if t == nil || t.manager.Load() == nil {
		return errors.New("no manager runs for that file")
	}
	return t.manager.Load().Ready()
}
