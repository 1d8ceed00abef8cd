package selinux

import (
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/minikcm/minikcm/internal/base/telemetry"
)

// maxSeries bounds the series of one disk, since the pairs of its pods grow with the square of their number.
const maxSeries = 1000

// A gauge has one series for each pair of pods and each property in which they conflict.
type gauge struct {
	conflicts *prometheus.GaugeVec

	mu     sync.Mutex
	byDisk map[disk][]series
	// disks counts the disks behind each series, since two pods may share several.
	disks map[series]int
}

// A series holds the values of the gauge's labels.
type series [7]string

func newGauge(reg prometheus.Registerer) *gauge {
	conflicts := telemetry.Gauge(reg, "selinux_warning_controller_selinux_volume_conflict", "1 for two pods that conflict over a volume.",
		"property", "pod1_namespace", "pod1_name", "pod1_value", "pod2_namespace", "pod2_name", "pod2_value")
	return &gauge{conflicts: conflicts, byDisk: map[disk][]series{}, disks: map[series]int{}}
}

func (g *gauge) set(d disk, users []user) {
	current := seriesOf(users)
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, s := range current {
		g.disks[s]++
		g.conflicts.WithLabelValues(s[:]...).Set(1)
	}
	for _, s := range g.byDisk[d] {
		g.disks[s]--
		if g.disks[s] == 0 {
			delete(g.disks, s)
			g.conflicts.DeleteLabelValues(s[:]...)
		}
	}
	g.byDisk[d] = current
	if len(current) == 0 {
		delete(g.byDisk, d)
	}
}

func seriesOf(users []user) (all []series) {
	var inConflict []user
	for _, found := range firstConflicts(users) {
		inConflict = append(inConflict, found.own)
	}
	inConflict = slices.Compact(inConflict)
	for _, own := range inConflict {
		for _, other := range inConflict {
			for _, c := range conflictsBetween(own, other) {
				all = append(all, series{c.property, own.pod.Namespace, own.pod.Name, c.value, other.pod.Namespace, other.pod.Name, c.otherValue})
			}
		}
		if len(all) >= maxSeries {
			return all[:maxSeries]
		}
	}
	return all
}
