// Joined is the test provider in one process with the ordinary manager.
package main

import (
	"github.com/minikcm/minikcm/cloud"
	"github.com/minikcm/minikcm/test/cloud/provider"
)

func main() {
	provider.Register()
	cloud.MainWithControllerManager()
}
