package lab

import (
	"time"

	"golang.org/x/sys/unix"
)

// CPU is the user and system time used so far. It reads the process's CPU clock, since /proc counts only hundredths of a second.
func (p *Process) CPU() time.Duration {
	const schedulerClock = 2
	var used unix.Timespec
	check(unix.ClockGettime(int32(^p.PID()<<3|schedulerClock), &used)) // This is what clock_getcpuclockid returns.
	return time.Duration(used.Nano())
}
