package options

func (f *Flags) storageRows() []row {
	binder, attach := &f.loops.Binder, &f.loops.AttachDetach
	return []row{
		{"enable-dynamic-provisioning", "true", boolean.into(&binder.DynamicProvisioning), "Hand claims that no volume fits to their class's provisioner"},
		{"pvclaimbinder-sync-period", "15s", period.into(&binder.SyncPeriod).of(binderLoop),
			"Time between rechecks of claims that wait"},
		{"disable-force-detach-on-timeout", "false", boolean.into(&attach.NoForceDetach), "Never detach a volume that a failed node still has mounted, short of the out-of-service taint"},
	}
}
