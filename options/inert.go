package options

import (
	"regexp"
	"slices"
	"time"
)

// inertRows are flags that mean nothing here. The help of each is the reason.
func (f *Flags) inertRows() []row {
	const (
		noVersions = "Behaviour follows what the API server serves"
		allMetrics = "Every metric is always served; filter them where they are scraped"
	)
	release := text.where(regexp.MustCompile(`^(([\w-]+=)?\d+\.\d+)?$`).MatchString, "it must be a release such as 1.33")
	return slices.Concat([]row{
		{"emulated-version", "", release.listInto(new([]string)), noVersions},
		{"min-compatibility-version", "", release.listInto(new([]string)), noVersions},
		{"min-resync-period", "12h", delay.unused(), "Loops wake on changes and deadlines, not on resyncs"},
		{"controller-start-interval", "0s", delay.unused(), "Each loop starts as soon as its caches are ready"},
		{"controller-shutdown-timeout", "10s", delay.unused(), "A leader that stops gives its writes 2s to end"},
		{"node-sync-period", "0s", delay.unused(), "Upstream ignores it too; see --node-monitor-period"},
		{"permit-address-sharing", "false", boolean.unused(), "SO_REUSEADDR is always set"},
	}, f.program.inert(), []row{
		{"allow-metric-labels", "", text.unused(), allMetrics},
		{"allow-metric-labels-manifest", "", path.unused(), allMetrics},
		{"disabled-metrics", "", text.listInto(new([]string)), allMetrics},
		{"show-hidden-metrics-for-version", "", release.unused(), allMetrics},
	})
}

// absentCloudRows are for a manager without the cloud loops.
func absentCloudRows() []row {
	const noCloud = "Cloud loops belong to a cloud-controller-manager"
	provider := text.where(func(s string) bool { return s == "" || s == "external" },
		"no cloud provider is built in: write external, and run the cloud's own manager")
	return []row{
		{"cloud-provider", "", provider.unused(), noCloud},
		{"cloud-config", "", path.unused(), noCloud},
		{"cluster-name", "kubernetes", text.unused(), noCloud},
		{"allow-untagged-cloud", "false", boolean.unused(), noCloud},
		{"configure-cloud-routes", "true", boolean.unused(), noCloud},
		{"route-reconciliation-period", "10s", delay.unused(), noCloud},
		{"concurrent-service-syncs", "1", count.unused(), noCloud},
	}
}

func migrationRows() []row {
	const migrated = "No supported release has a cloud provider built in"
	return []row{
		{"external-cloud-volume-plugin", "", text.unused(), migrated},
		{"enable-leader-migration", "false", boolean.unused(), migrated},
		{"leader-migration-config", "", path.unused(), migrated},
	}
}

// cloudHostRows are those that only upstream's cloud-controller-manager has, or that mean nothing there.
func cloudHostRows() []row {
	const noAllocator, noWebhooks = "Pod ranges are given out by kube-controller-manager", "No webhook is served"
	return []row{
		{"allocate-node-cidrs", "false", boolean.unused(), noAllocator},
		{"cidr-allocator-type", "RangeAllocator", text.unused(), noAllocator},
		{"webhooks", "", text.listInto(new([]string)), noWebhooks},
		{"webhook-bind-address", "0.0.0.0", address.unused(), noWebhooks},
		{"webhook-secure-port", "10260", port.unused(), noWebhooks},
		{"webhook-cert-dir", "", path.unused(), noWebhooks},
		{"webhook-tls-cert-file", "", path.unused(), noWebhooks},
		{"webhook-tls-private-key-file", "", path.unused(), noWebhooks},
		{"webhook-tls-sni-cert-key", "", path.unused(), noWebhooks},
		{"webhook-tls-min-version", "", text.unused(), noWebhooks},
		{"webhook-tls-cipher-suites", "", text.unused(), noWebhooks},
		{"webhook-tls-curve-preferences", "", text.unused(), noWebhooks},
		{"webhook-disable-http2-serving", "false", boolean.unused(), noWebhooks},
	}
}

func inertStorageRows() []row {
	const noRechecks = "Attachments are watched, so there is no periodic check"
	overASecond := period.where(func(d time.Duration) bool { return d >= time.Second }, "it must be 1s or longer")
	return []row{
		{"attach-detach-reconcile-sync-period", "1m", overASecond.unused(), noRechecks},
		{"disable-attach-detach-reconcile-sync", "false", boolean.unused(), noRechecks},
		{"enable-hostpath-provisioner", "false", boolean.unused(), "Only external provisioners create volumes"},
		{"flex-volume-plugin-dir", "/usr/libexec/kubernetes/kubelet-plugins/volume/exec/", path.unused(), "Flex volumes are not supported"},
	}
}

// harmless are the inert flags that installers set as a matter of course. No value of theirs asks for anything that minikcm leaves undone.
var harmless = []string{"allocate-node-cidrs", "cloud-provider", "cluster-name", "configure-cloud-routes", "webhook-secure-port"}

func (f *Flags) resolveInert(cfg *Config) error {
	for _, r := range f.inertRows() {
		if f.differs(r.name) && !slices.Contains(harmless, r.name) {
			cfg.warn("--%s has no effect. %s", r.name, r.help)
		}
	}
	return nil
}
