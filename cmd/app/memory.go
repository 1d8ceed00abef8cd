package app

import (
	"context"
	"os"
	"path/filepath"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"strings"
	"time"

	"github.com/minikcm/minikcm/internal/kube"
)

// limitMemory has the collector work harder before the cgroup's limit is reached, unless GOMEMLIMIT says otherwise.
func limitMemory() {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	membership, _ := os.ReadFile("/proc/self/cgroup") // other systems have none
	if limit := cgroupLimit("/sys/fs/cgroup", string(membership)); limit > 0 {
		debug.SetMemoryLimit(limit / 10 * 8) // the rest is for the binary's pages and the kernel's buffers
	}
}

// cgroupLimit returns the tightest limit on this process's cgroup or its parents, or 0.
func cgroupLimit(root, membership string) (tightest int64) {
	const none = 1 << 60 // version 1 writes a huge number
	for line := range strings.Lines(membership) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 || fields[1] != "" && fields[1] != "memory" {
			continue
		}
		file := map[string]string{"": "memory.max", "memory": "memory.limit_in_bytes"}[fields[1]]
		for group := filepath.Join("/", fields[2]); ; group = filepath.Dir(group) {
			text, _ := os.ReadFile(filepath.Join(root, fields[1], group, file))
			if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil && limit < none && (tightest == 0 || limit < tightest) {
				tightest = limit
			}
			if group == "/" {
				break
			}
		}
	}
	return tightest
}

// trimHeadroom looks after the collector's headroom, which Go makes as large as the caches and never gives back.
// It halves that for large caches, and returns it to the system once a burst of work is over. Whoever sets GOGC gets Go's own behaviour.
func trimHeadroom(ctx context.Context) {
	const period, idleAllocation, worthwhile, large = 5 * time.Second, 2 << 20, 8 << 20, 100 << 20
	if os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	var before, shrunkAt uint64
	for kube.Sleep(ctx, period) {
		metrics.Read(samples)
		allocated, live := samples[0].Value.Uint64(), samples[1].Value.Uint64()
		if live > large {
			debug.SetGCPercent(50)
		}
		if allocated-before < idleAllocation && allocated-shrunkAt > max(live/2, worthwhile) {
			debug.FreeOSMemory()
			shrunkAt = allocated
		}
		before = allocated
	}
}
