package whatif

import (
	"slices"
	"testing"

	"github.com/minikcm/minikcm/controllers"
)

func TestTheReactingLoopsExist(t *testing.T) {
	for _, name := range Reacting {
		if !slices.ContainsFunc(controllers.All(controllers.Config{}), func(c controllers.Controller) bool { return c.Name == name }) {
			t.Errorf("there is no loop %s", name)
		}
	}
}
