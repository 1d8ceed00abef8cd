//go:build !linux

package lab

import (
	"strings"
	"time"
)

// CPU is the user and system time used so far.
func (p *Process) CPU() time.Duration {
	var seconds float64
	for part := range strings.SplitSeq(p.ps("time"), ":") {
		seconds = 60*seconds + number(part)
	}
	return time.Duration(seconds * float64(time.Second))
}
