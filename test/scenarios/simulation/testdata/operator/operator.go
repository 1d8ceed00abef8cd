// Package operator stands for a user's module on an older client-go. It does not require simtest until the scenario adds that.
package operator

import (
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"
)

// Connect returns a client for the cluster that a kubeconfig names.
func Connect(kubeconfig []byte) (dynamic.Interface, error) {
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	return dynamic.NewForConfig(config)
}
