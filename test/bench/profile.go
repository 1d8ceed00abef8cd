package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/minikcm/minikcm/test/lab"
)

// keep writes a file for whoever tunes a manager, if -profiles asks for those.
func (b *bench) keep(name string, content func() []byte) {
	if b.profiles != "" {
		check(os.MkdirAll(b.profiles, 0o700))
		check(os.WriteFile(filepath.Join(b.profiles, b.who.name+"-"+strings.ReplaceAll(name, " ", "-")), content(), 0o600))
	}
}

// keepProfile saves a page of the manager's /debug/pprof.
func (b *bench) keepProfile(name, page string) {
	if b.who.name != floorName {
		b.keep(name+".pprof", func() []byte { return must(b.Page(b.manager, "/debug/pprof/"+page)) })
	}
}

// keepTally saves how many requests there were of each sort.
func (b *bench) keepTally(name string, requests []lab.Request) {
	b.keep(name+".txt", func() (text []byte) {
		counts := map[string]int{}
		for _, r := range requests {
			counts[fmt.Sprintln(r.Verb, r.ObjectRef.Resource, r.ObjectRef.Subresource, r.ResponseStatus.Code, r.User.Username)]++
		}
		for _, sort := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Compare(counts[b], counts[a]) }) {
			text = fmt.Appendf(text, "%6d %s", counts[sort], sort)
		}
		return text
	})
}
