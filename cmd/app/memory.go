package app

import (
	"context"
	"io/fs"
	"math"
	"os"
	"path"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"strings"
	"time"

	"github.com/minikcm/minikcm/internal/base/timing"
)

// followMemoryLimit has the collector work harder before the cgroup's limit is reached, unless GOMEMLIMIT says otherwise.
// It reads the limit again and again, because a pod can be resized in place and a unit's properties can be set at any time.
func followMemoryLimit(ctx context.Context, root fs.FS) {
	const period = 10 * time.Second
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	for {
		limit := cgroupLimit(root)
		if limit != noLimit {
			limit = limit / 10 * 8 // The rest is for the binary's pages and the kernel's buffers.
		}
		debug.SetMemoryLimit(limit)
		if !timing.Sleep(ctx, period) {
			return
		}
	}
}

const noLimit = math.MaxInt64

// limitFiles are the files that hold a cgroup's limits, by the controller's name, which is empty in version 2.
// Above memory.high the kernel stalls the process, which costs the Lease as surely as a kill does.
// The automemlimit module does not read that file, which is why it is not used.
var limitFiles = map[string][]string{"": {"memory.max", "memory.high"}, "memory": {"memory.limit_in_bytes"}}

// cgroupLimit returns the tightest limit on this process's cgroup or its parents, or noLimit.
func cgroupLimit(root fs.FS) int64 {
	const unlimited = 1 << 60 // For no limit, cgroup v1 writes a huge number.
	tightest := int64(noLimit)
	membership, _ := fs.ReadFile(root, "proc/self/cgroup") // Only Linux has this file.
	for line := range strings.Lines(string(membership)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 {
			continue
		}
		controller := fields[1]
		for group := path.Join("/", fields[2]); ; group = path.Dir(group) {
			for _, file := range limitFiles[controller] {
				text, _ := fs.ReadFile(root, path.Join("sys/fs/cgroup", controller, group, file))
				limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
				if err == nil && limit > 0 && limit < unlimited {
					tightest = min(tightest, limit)
				}
			}
			if group == "/" {
				break
			}
		}
	}
	return tightest
}

// trimHeadroom looks after the collector's headroom, which Go makes as large as the caches and never gives back.
// It halves that, and returns it to the system once a burst of work is over. Whoever sets GOGC gets Go's own behaviour.
func trimHeadroom(ctx context.Context) {
	const period, idleAllocation, worthwhile = 2 * time.Second, 1 << 20, 8 << 20
	if os.Getenv("GOGC") != "" {
		return
	}
	debug.SetGCPercent(50)
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	var before, shrunkAt uint64
	for timing.Sleep(ctx, period) {
		metrics.Read(samples)
		allocated, live := samples[0].Value.Uint64(), samples[1].Value.Uint64()
		if allocated-before < idleAllocation && allocated-shrunkAt > max(live/2, worthwhile) {
			debug.FreeOSMemory()
			shrunkAt = allocated
		}
		before = allocated
	}
}
