package intern

import (
	"runtime"
	"testing"
)

func TestTableSharesAndForgets(t *testing.T) {
	var table Table[[]string]
	get := func(word string) *[]string {
		return table.Get([]byte(word), func() *[]string { return &[]string{word} })
	}
	kept := get("kept")
	if get("kept") != kept || get("other") == kept {
		t.Fatal("equal values must share an address, and others must not")
	}
	size := func() int {
		table.mu.Lock()
		defer table.mu.Unlock()
		return len(table.values)
	}
	for size() > 1 { // the test's deadline ends this if the table leaks
		runtime.GC()
	}
	if get("kept") != kept {
		t.Error("a value that is still in use was forgotten")
	}
}

func TestSlicesOfTwoLengthsAreNeverConfused(t *testing.T) {
	var table Table[string]
	short := table.Slice([]byte("same"), []string{"a"})
	long := table.Slice([]byte("same"), []string{"b", "c"})
	if short[0] != "a" || long[0] != "b" || long[1] != "c" {
		t.Errorf("got %q and %q", short, long)
	}
}
