package tenant

import (
	"fmt"
	"strings"

	"github.com/minikcm/minikcm/loop"
)

// Summary joins the first few items, so that no tenant decides how long a message is or how many there are.
func Summary(items []string, separator string) string {
	const most = 20
	if len(items) <= most {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s%sand %d more", strings.Join(items[:most], separator), separator, len(items)-most)
}

// DeservesWarning reports whether a failed update is for the loop to warn of. The runtime warns of an object that is too large.
func DeservesWarning(err error) bool { return err != nil && !loop.Routine(err) && !loop.TooLarge(err) }

// MaxFailedCreates is how many of a pod's claims may fail to be created before the others wait for the retry.
// The pod cannot start without all of them, so going on would only multiply the refused requests.
const MaxFailedCreates = 2
