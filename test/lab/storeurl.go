package lab

import "strings"

// StoreURL is where the API server reaches etcd.
func (c *Cluster) StoreURL() string {
	for _, arg := range c.apiArgs {
		if url, ok := strings.CutPrefix(arg, "--etcd-servers="); ok {
			return url
		}
	}
	return ""
}
