package main

import (
	"fmt"
	"log"
	"math"
	"os"
	"slices"
	"text/tabwriter"
)

// results maps a figure's name to each contender's value. Lower is better throughout.
type results struct {
	order  []string
	values map[string]map[string]float64
}

func (b *bench) record(figure string, value float64) {
	if math.IsNaN(value) {
		return // This system does not report it.
	}
	if b.values[figure] == nil {
		b.order, b.values[figure] = append(b.order, figure), map[string]float64{}
	}
	b.values[figure][b.who.name] = value
	log.Printf("%s: %s = %.2f", b.who.name, figure, value)
}

func (r results) print(contenders []contender) {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprint(w, "figure")
	for _, c := range contenders {
		fmt.Fprint(w, "\t", c.name)
	}
	fmt.Fprintln(w, "\t"+subject+" / best upstream")
	for _, figure := range r.order {
		fmt.Fprint(w, figure)
		var theirs []float64
		for _, c := range contenders {
			fmt.Fprintf(w, "\t%.2f", r.values[figure][c.name])
			if c.name != subject && c.name != baseline {
				theirs = append(theirs, r.values[figure][c.name])
			}
		}
		if ours, ok := r.values[figure][subject]; ok && len(theirs) > 0 && slices.Min(theirs) > 0 {
			fmt.Fprintf(w, "\t%.2f", ours/slices.Min(theirs))
		}
		fmt.Fprintln(w)
	}
	_ = w.Flush()
}
