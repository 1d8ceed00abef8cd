package main

import (
	"fmt"
	"io"
	"log"
	"maps"
	"math"
	"slices"
	"text/tabwriter"
)

// results holds each figure's values. Lower is better throughout.
type results struct {
	order  []string
	values map[string]figure
}

// A figure maps each contender to its value in each round that has one.
type figure map[string]map[int]float64

func (b *bench) record(name string, value float64) {
	if math.IsNaN(value) {
		return // This system does not report it.
	}
	b.add(name, b.who.name, b.round, value)
	log.Printf("%s: %s = %.2f", b.who.name, name, value)
}

func (r *results) add(name, who string, round int, value float64) {
	if r.values == nil {
		r.values = map[string]figure{}
	}
	if r.values[name] == nil {
		r.order, r.values[name] = append(r.order, name), figure{}
	}
	if r.values[name][who] == nil {
		r.values[name][who] = map[int]float64{}
	}
	r.values[name][who][round] = value
}

// ratios returns a contender's share of the better upstream in each round, sorted. A machine that drifts moves both alike.
func (f figure) ratios(who string) (ratios []float64) {
	for round, value := range f[who] {
		best := math.Inf(1)
		for _, name := range []string{throttled, unthrottled} {
			if theirs, measured := f[name][round]; measured {
				best = min(best, theirs)
			}
		}
		if best > 0 && !math.IsInf(best, 1) {
			ratios = append(ratios, value/best)
		}
	}
	slices.Sort(ratios)
	return ratios
}

func median(sorted []float64) float64 { return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2 }

// print writes each contender's median, and the median of the rounds' ratios with their range.
func (r *results) print(out io.Writer, contenders []contender) {
	var compared []string
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "figure")
	for _, c := range contenders {
		fmt.Fprint(table, "\t", c.name)
		if c.name != throttled && c.name != unthrottled {
			compared = append(compared, c.name)
		}
	}
	for _, who := range compared {
		fmt.Fprint(table, "\t", who, " / upstream")
	}
	fmt.Fprintln(table)
	for _, name := range r.order {
		f := r.values[name]
		fmt.Fprint(table, name)
		for _, c := range contenders {
			fmt.Fprint(table, "\t")
			if values := slices.Sorted(maps.Values(f[c.name])); len(values) > 0 {
				fmt.Fprintf(table, "%.2f", median(values))
			}
		}
		for _, who := range compared {
			fmt.Fprint(table, "\t")
			if ratios := f.ratios(who); len(ratios) > 0 {
				fmt.Fprintf(table, "%.3f (%.3f to %.3f)", median(ratios), ratios[0], ratios[len(ratios)-1])
			}
		}
		fmt.Fprintln(table)
	}
	check(table.Flush())
}
