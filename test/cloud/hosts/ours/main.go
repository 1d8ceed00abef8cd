// Ours is the test provider on minikcm's host.
package main

import (
	"github.com/minikcm/minikcm/cloud"
	"github.com/minikcm/minikcm/test/cloud/provider"
)

func main() {
	provider.Register()
	cloud.Main()
}
