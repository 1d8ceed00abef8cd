package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/programs"
)

// fleet gives the cost of each further empty cluster in examples/fleet. One real API server stands for them all,
// since no manager shares a connection or a cache with another. They run without a Lease, or only one would lead.
func (b *bench) fleet(clusters int) {
	const rest = 30 * time.Second
	if clusters < 2 {
		log.Fatalf("-fleet: %d clusters leave no further one to measure", clusters)
	}
	program, folder, address := b.Path("fleet"), b.Path("kubeconfigs"), fmt.Sprint("127.0.0.1:", lab.FreePort())
	check(programs.Run(context.Background(), os.Stderr, "building examples/fleet", filepath.Join(lab.Root(), "examples", "fleet"),
		"go", "build", "-trimpath", "-ldflags=-s -w", "-o", program, "."))
	check(os.Mkdir(folder, 0o700))
	kubeconfig := must(os.ReadFile(b.Path("controller-manager.conf")))
	host := b.Run(program, "-listen", address, folder, "--leader-elect=false", "--use-service-account-credentials")
	add := func(i int) {
		name := fmt.Sprint("cluster-", i)
		check(os.WriteFile(filepath.Join(folder, "."+name), kubeconfig, 0o600))
		check(os.Rename(filepath.Join(folder, "."+name), filepath.Join(folder, name)))
	}
	ready := func(i int) bool { return answers(fmt.Sprintf("http://%s/readyz/cluster-%d", address, i)) }

	add(0)
	await(time.Second/10, func() bool { return ready(0) })
	var upstream *lab.Manager
	if lab.HasUpstream() {
		upstream = b.StartManager(lab.Upstream())
	}
	time.Sleep(rest)
	first := host.MemoryMiB("VmRSS")
	if upstream != nil {
		fmt.Printf("upstream, one cluster: %.1f MiB of RSS, %.1f anonymous\n", upstream.MemoryMiB("VmRSS"), upstream.MemoryMiB("RssAnon"))
		upstream.Kill()
	}
	fmt.Printf("fleet, one cluster: %.1f MiB of RSS, %.1f anonymous\n", first, host.MemoryMiB("RssAnon"))

	for i := 1; i < clusters; i++ {
		add(i)
	}
	for i := range clusters {
		await(time.Second/10, func() bool { return ready(i) })
	}
	time.Sleep(rest)
	before := host.CPU()
	time.Sleep(rest)
	all := host.MemoryMiB("VmRSS")
	fmt.Printf("fleet, %d clusters: %.1f MiB of RSS, %.1f at the peak, and %.1f ms of CPU a second\n",
		clusters, all, host.MemoryMiB("VmHWM"), (host.CPU()-before).Seconds()*1e3/rest.Seconds())
	fmt.Printf("each further cluster: %.2f MiB of RSS\n", (all-first)/float64(clusters-1))
}

func answers(url string) bool {
	response, err := http.Get(url)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode == http.StatusOK
}
