// Aws is a cloud-controller-manager for AWS: the provider of k8s.io/cloud-provider-aws, unchanged, in minikcm's host.
package main

import (
	_ "k8s.io/cloud-provider-aws/pkg/providers/v1" // The import registers the provider "aws".

	"github.com/minikcm/minikcm/cloud"
)

func main() { cloud.Main() }
