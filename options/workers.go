package options

import (
	"cmp"
	"math"
	"slices"
)

func (f *Flags) workerRows() (rows []row) {
	f.workers = map[string]*int{}
	for _, c := range f.Controllers() {
		if c.WorkersFlag == "" {
			continue
		}
		workers := new(int)
		f.workers[c.Name] = workers
		rows = append(rows, row{c.WorkersFlag, "", between(1, math.MaxInt16).into(workers).of(c.Name), "Workers of " + c.Name})
	}
	slices.SortFunc(rows, func(a, b row) int { return cmp.Compare(a.name, b.name) })
	return rows
}
