package app

import (
	"runtime"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/minikcm/minikcm/internal/base/intern"
	"github.com/minikcm/minikcm/internal/base/version"
)

// newRegistry holds the metrics that describe the process as a whole.
func newRegistry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(collectors.WithGoCollectorRuntimeMetrics(collectors.MetricsAll)),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "minikcm_interned_values", Help: "Parts of pods and templates that the caches store once and share."},
			func() float64 { return float64(intern.Count()) }),
		// A stock alert compares git_version across components, so it is the release implemented.
		buildInfo("kubernetes_build_info", "The Kubernetes release that this process implements.", prometheus.Labels{
			"major": version.KubernetesMajor, "minor": version.KubernetesMinor, "git_version": version.Kubernetes,
			"git_commit": "", "git_tree_state": "", "build_date": "",
			"go_version": runtime.Version(), "compiler": runtime.Compiler, "platform": version.Platform,
		}),
		buildInfo("minikcm_build_info", "The version of minikcm.", prometheus.Labels{
			"version": version.Number, "git_commit": version.Commit(), "go_version": runtime.Version(),
		}),
	)
	return registry
}

func buildInfo(name, help string, labels prometheus.Labels) prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}, func() float64 { return 1 })
}
