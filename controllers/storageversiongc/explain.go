package storageversiongc

import (
	"fmt"

	"github.com/minikcm/minikcm/loop"
)

func explain(e *loop.Explanation, v *storageVersion) error {
	for _, server := range v.Status.StorageVersions {
		text := fmt.Sprintf("the API server %s stores %s, and keeps this entry while its Lease exists", server.APIServerID, server.EncodingVersion)
		e.Add(loop.Finding{Text: text})
	}
	return nil
}
