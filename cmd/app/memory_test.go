package app

import (
	"os"
	"path/filepath"
	"testing"
)

func TestCgroupLimit(t *testing.T) {
	root := t.TempDir()
	for file, limit := range map[string]string{
		"slice/memory.max": "1000\n", "slice/unit/memory.max": "max\n", "free/memory.max": "max\n",
		"memory/memory.limit_in_bytes": "9223372036854771712\n", "memory/pod/memory.limit_in_bytes": "2000\n",
	} {
		path := filepath.Join(root, file)
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(limit), 0o600) != nil {
			t.Fatal("cannot write", path)
		}
	}
	for membership, want := range map[string]int64{"0::/slice/unit\n": 1000, "0::/free\n": 0, "5:cpu:/x\n4:memory:/pod\n": 2000, "4:memory:/\n": 0, "": 0} {
		if got := cgroupLimit(root, membership); got != want {
			t.Errorf("%q: got %d", membership, got)
		}
	}
}
