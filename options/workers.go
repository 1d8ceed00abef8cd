package options

import "math"

// workerFlags pairs each flag that sets a number of workers with its loop.
var workerFlags = []struct{ flag, loop string }{
	{"concurrent-cron-job-syncs", "cronjob-controller"},
	{"concurrent-daemonset-syncs", "daemonset-controller"},
	{"concurrent-deployment-syncs", "deployment-controller"},
	{"concurrent-disruption-syncs", "disruption-controller"},
	{"concurrent-endpoint-syncs", "endpoints-controller"},
	{"concurrent-ephemeralvolume-syncs", "ephemeral-volume-controller"},
	{"concurrent-gc-syncs", "garbage-collector-controller"},
	{"concurrent-horizontal-pod-autoscaler-syncs", "horizontal-pod-autoscaler-controller"},
	{"concurrent-job-syncs", "job-controller"},
	{"concurrent-namespace-syncs", "namespace-controller"},
	{"concurrent-rc-syncs", "replicationcontroller-controller"},
	{"concurrent-replicaset-syncs", "replicaset-controller"},
	{"concurrent-resource-quota-syncs", "resourcequota-controller"},
	{"concurrent-resourceclaim-syncs", "resourceclaim-controller"},
	{"concurrent-service-endpoint-syncs", "endpointslice-controller"},
	{"concurrent-serviceaccount-token-syncs", "serviceaccount-token-controller"},
	{"concurrent-statefulset-syncs", "statefulset-controller"},
	{"concurrent-ttl-after-finished-syncs", "ttl-after-finished-controller"},
	{"mirroring-concurrent-service-endpoint-syncs", "endpointslice-mirroring-controller"},
}

func (f *Flags) workerRows() (rows []row) {
	f.workers = map[string]*int{}
	for _, w := range workerFlags {
		f.workers[w.loop] = new(int)
		rows = append(rows, row{w.flag, "", between(1, math.MaxInt16).into(f.workers[w.loop]).of(w.loop), "Workers of " + w.loop})
	}
	return rows
}
