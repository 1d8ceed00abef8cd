package lab

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestEveryWordLeavesItsTestsOut(t *testing.T) {
	run := func(words ...string) int {
		cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^TestFits|^TestJanitor", "-test.skip="+skipPattern("", words))
		return strings.Count(string(OK(cmd.Output())(t)), "=== RUN")
	}
	if none, one, both := run(), run("Fits"), run("Fits", "Janitor"); none != 2 || one != 1 || both != 0 {
		t.Errorf("%d, %d and %d tests ran, want 2, 1 and 0", none, one, both)
	}
}
