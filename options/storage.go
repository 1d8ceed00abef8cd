package options

import "time"

type storageFlags struct {
	binderSyncPeriod, attachSyncPeriod    time.Duration
	dynamicProvisioning                   bool
	disableAttachSync, disableForceDetach bool
}

func (f *Flags) storageRows() []row {
	s := &f.storage
	overASecond := period.where(func(d time.Duration) bool { return d >= time.Second }, "it must be 1s or longer")
	return []row{
		{"enable-dynamic-provisioning", "true", boolean.into(&s.dynamicProvisioning), "Hand claims that no volume fits to their class's provisioner"},
		{"pvclaimbinder-sync-period", "15s", period.into(&s.binderSyncPeriod), "Time between rechecks of claims and volumes"},
		{"attach-detach-reconcile-sync-period", "1m", overASecond.into(&s.attachSyncPeriod), "Time between checks that volumes are still attached"},
		{"disable-attach-detach-reconcile-sync", "false", boolean.into(&s.disableAttachSync), "Leave those checks out"},
		{"disable-force-detach-on-timeout", "false", boolean.into(&s.disableForceDetach), "Never detach a volume that a failed node still has mounted, short of the out-of-service taint"},
	}
}
