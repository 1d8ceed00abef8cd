package app

import (
	"context"
	"io/fs"
	"runtime/debug"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"
)

func host(membership string, limits map[string]string) fstest.MapFS {
	files := fstest.MapFS{"proc/self/cgroup": {Data: []byte(membership)}}
	for file, limit := range limits {
		files["sys/fs/cgroup/"+file] = &fstest.MapFile{Data: []byte(limit + "\n")}
	}
	return files
}

func TestCgroupLimit(t *testing.T) {
	limits := map[string]string{
		"slice/memory.max": "1000", "slice/unit/memory.max": "max", "free/memory.max": "max", "free/memory.high": "max",
		"slice/throttled/memory.high": "600", "slice/lax/memory.high": "5000", "soft/memory.high": "700",
		"memory/memory.limit_in_bytes": "9223372036854771712", "memory/pod/memory.limit_in_bytes": "2000",
	}
	for membership, want := range map[string]int64{
		"0::/slice/unit\n": 1000, "0::/slice/throttled\n": 600, "0::/slice/lax\n": 1000, "0::/soft/unit\n": 700, "0::/free\n": noLimit,
		"5:cpu:/x\n4:memory:/pod\n": 2000, "4:memory:/\n": noLimit, "": noLimit,
	} {
		if got := cgroupLimit(host(membership, limits)); got != want {
			t.Errorf("%q: got %d, want %d", membership, got, want)
		}
	}
}

// resizable is a cgroup whose limit a test changes while it is being read.
type resizable struct{ limit atomic.Pointer[string] }

func (r *resizable) Open(name string) (fs.File, error) {
	return host("0::/\n", map[string]string{"memory.max": *r.limit.Load()}).Open(name)
}

func TestMemoryLimitFollowsAResize(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "")
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		var group resizable
		group.limit.Store(new("max"))
		go followMemoryLimit(ctx, &group)
		for _, step := range []struct {
			limit string
			want  int64
		}{{"10000000000", 8e9}, {"5000000000", 4e9}, {"20000000000", 16e9}, {"max", noLimit}} {
			group.limit.Store(&step.limit)
			<-time.After(time.Minute)
			if got := debug.SetMemoryLimit(-1); got != step.want {
				t.Errorf("under %s the limit is %d, want %d", step.limit, got, step.want)
			}
		}
	})
}
