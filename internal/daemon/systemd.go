package daemon

import (
	"context"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/internal/base/timing"
)

// notifySystemd reports the process ready at once, since a standby may never lead, and feeds the watchdog
// until ctx ends. It calls probe before each feed, so systemd restarts a process in which probe hangs.
// Outside systemd it does nothing.
func notifySystemd(ctx context.Context, probe func()) {
	notify := func(state string) {
		if _, err := systemd.SdNotify(false, state); err != nil {
			klog.FromContext(ctx).Error(err, "Cannot notify systemd", "state", state)
		}
	}
	notify(systemd.SdNotifyReady)
	defer notify(systemd.SdNotifyStopping)
	timeout, err := systemd.SdWatchdogEnabled(false)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot read the watchdog's settings")
	}
	for timeout > 0 && timing.Sleep(ctx, timeout/3) {
		probe()
		notify(systemd.SdNotifyWatchdog)
	}
	<-ctx.Done()
}
