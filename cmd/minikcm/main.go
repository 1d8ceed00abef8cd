// Command minikcm runs Kubernetes' control loops in place of kube-controller-manager.
package main

import "github.com/minikcm/minikcm/cmd/app"

func main() { app.Main() }
