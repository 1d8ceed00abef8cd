package lab

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
)

// MemoryMiB reads one field of Linux's accounting: VmRSS, VmHWM or RssAnon.
// Other systems report only VmRSS, and NaN for the rest.
func (p *Process) MemoryMiB(field string) float64 {
	switch {
	case runtime.GOOS == "linux":
		_, rest, _ := strings.Cut(p.proc("status"), field+":")
		return number(strings.Fields(rest)[0]) / 1024
	case field == "VmRSS":
		return number(p.ps("rss")) / 1024
	default:
		return math.NaN()
	}
}

func (p *Process) proc(file string) string {
	return string(must(os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.PID(), file))))
}

func (p *Process) ps(column string) string {
	return strings.TrimSpace(string(must(exec.Command("ps", "-o", column+"=", "-p", strconv.Itoa(p.PID())).Output())))
}

func number(text string) float64 { return must(strconv.ParseFloat(text, 64)) }
