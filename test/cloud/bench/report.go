package main

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
)

// table is a group of figures with one unit.
type table struct {
	title    string
	decimals int
	total    bool
}

var (
	memory        = table{title: "Memory, in MiB", decimals: 1}
	callsByMethod = table{title: "Cloud calls, by method", total: true}
	callsByStep   = table{title: "Cloud calls, by step", total: true}
	durations     = table{title: "Seconds, by step", decimals: 1, total: true}
)

type row struct {
	table
	name string
}

// results holds one host's figures, in the order in which they were taken.
type results struct {
	rows   []row
	values map[row]float64
}

func (r *results) add(t table, name string, value float64) {
	if r.values == nil {
		r.values = map[row]float64{}
	}
	key := row{t, name}
	if _, known := r.values[key]; !known {
		r.rows = append(r.rows, key)
	}
	r.values[key] += value
}

func report(out io.Writer, s settings, upstream, ours results) {
	fmt.Fprintf(out, "\n%d nodes, %d balancers, %d nodes that join and leave, a quiet spell of %v, the provider's node informer: %v\n",
		s.nodes, s.balancers, s.churn, s.quiet, s.informer)
	rows := slices.Clone(upstream.rows)
	for _, r := range ours.rows {
		if !slices.Contains(rows, r) {
			rows = append(rows, r)
		}
	}
	w := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	for _, t := range []table{memory, callsByMethod, callsByStep, durations} {
		fmt.Fprintf(w, "\t\t\t\n%s\tupstream\tminikcm\tratio\n", t.title)
		var theirSum, ourSum float64
		for _, r := range rows {
			if r.table == t {
				t.print(w, r.name, upstream.values[r], ours.values[r])
				theirSum += upstream.values[r]
				ourSum += ours.values[r]
			}
		}
		if t.total {
			t.print(w, "all", theirSum, ourSum)
		}
	}
	check(w.Flush())
}

func (t table) print(w io.Writer, name string, upstream, ours float64) {
	ratio := "-"
	if upstream > 0 {
		ratio = fmt.Sprintf("%.2f", ours/upstream)
	}
	fmt.Fprintf(w, "  %s\t%8.*f\t%7.*f\t%5s\n", name, t.decimals, upstream, t.decimals, ours, ratio)
}
