package informer

import (
	"strconv"

	"github.com/minikcm/minikcm/loop/meta"
)

// A revision is a resourceVersion as a number, which compares within one resource only.
// It is 0 where an aggregated API's versions are not numbers, and then nothing waits for it.
type revision uint64

func parseRevision(resourceVersion string) revision {
	n, err := strconv.ParseUint(resourceVersion, 10, 64)
	if err != nil {
		return 0
	}
	return revision(n)
}

func revisionOf(o meta.Object) revision { return parseRevision(o.GetResourceVersion()) }

// as turns a missing object into T's zero value.
func as[T meta.Object](o meta.Object) T {
	typed, _ := o.(T)
	return typed
}
