package loop

import (
	"errors"
	"sync"
	"time"

	"github.com/minikcm/minikcm/internal/base/panics"
)

const (
	atOnce = 16
	// An item that takes slowItem lets the next one begin, so that it holds up no others, until maxAtOnce are under way.
	slowItem, maxAtOnce = time.Second, 256
)

// Parallel calls do for every item, several at a time, and joins the errors. A panic becomes an error.
func Parallel[T any](items []T, do func(T) error) error {
	if len(items) == 1 {
		return panics.Catch(func() error { return do(items[0]) })
	}
	errs := make([]error, len(items))
	quick, all := make(chan struct{}, atOnce), make(chan struct{}, maxAtOnce)
	var group sync.WaitGroup
	for i, item := range items {
		all <- struct{}{}
		quick <- struct{}{}
		group.Go(func() {
			slow := time.AfterFunc(slowItem, func() { <-quick })
			errs[i] = panics.Catch(func() error { return do(item) })
			if slow.Stop() {
				<-quick
			}
			<-all
		})
	}
	group.Wait()
	return errors.Join(errs...)
}
