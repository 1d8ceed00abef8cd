package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	apiversion "k8s.io/apimachinery/pkg/version"

	"github.com/minikcm/minikcm/internal/base/version"
)

// Untested returns a sentence if minikcm has not been tested on the API server's release, and otherwise "".
func (c *Client) Untested(ctx context.Context) (string, error) {
	reply, err := c.Do(ctx, Request{Method: http.MethodGet, Path: "/version"})
	var info apiversion.Info
	if err == nil {
		err = json.Unmarshal(reply.Body, &info)
	}
	if err != nil {
		return "", fmt.Errorf("reading the API server's version: %w", err)
	}
	return untested(info), nil
}

// untested goes by the release that the server emulates, if it does. Vendors add to the number, as in "34+".
func untested(info apiversion.Info) string {
	var major, minor int
	release := cmp.Or(info.EmulationMajor, info.Major) + "." + cmp.Or(info.EmulationMinor, info.Minor)
	if release == "." {
		release = strings.TrimPrefix(info.GitVersion, "v")
	}
	tested := fmt.Sprintf("minikcm has been tested on (1.%d to 1.%d)", version.OldestTested, version.NewestTested)
	switch _, err := fmt.Sscanf(release, "%d.%d", &major, &minor); {
	case err != nil:
		return fmt.Sprintf("The API server's release, %q, may not be one that %s.", release, tested)
	case slices.Compare([]int{major, minor}, []int{1, version.NewestTested}) > 0:
		return fmt.Sprintf("The API server is %d.%d, newer than any that %s. Its new features may lack their controllers.", major, minor, tested)
	case slices.Compare([]int{major, minor}, []int{1, version.OldestTested}) < 0:
		return fmt.Sprintf("The API server is %d.%d, older than any that %s. Loops may lack APIs or rights that they need.", major, minor, tested)
	default:
		return ""
	}
}
