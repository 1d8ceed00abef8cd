package minikcm

import (
	"context"

	"github.com/coreos/go-systemd/v22/daemon"
	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/internal/base/timing"
)

// notifySystemd reports the process ready at once, since a standby may never lead, and feeds the watchdog
// until ctx ends. Each feed comes after probe, which takes every loop's locks and so hangs if one is deadlocked.
// Outside systemd it does nothing.
func notifySystemd(ctx context.Context, probe func()) {
	notify := func(state string) {
		if _, err := daemon.SdNotify(false, state); err != nil {
			klog.FromContext(ctx).Error(err, "Cannot notify systemd", "state", state)
		}
	}
	notify(daemon.SdNotifyReady)
	defer notify(daemon.SdNotifyStopping)
	timeout, err := daemon.SdWatchdogEnabled(false)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot read the watchdog's settings")
	}
	for timeout > 0 && timing.Sleep(ctx, timeout/3) {
		probe()
		notify(daemon.SdNotifyWatchdog)
	}
	<-ctx.Done()
}
