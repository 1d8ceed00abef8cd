// Package release tells a loop which release of Kubernetes the API server is, for behaviour that no API or field gives away.
package release

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/version"

	"github.com/minikcm/minikcm/loop"
)

// lifetime is how long an answer is used, since the API server may be upgraded under a running manager.
const lifetime = 10 * time.Minute

// Server remembers the API server's release. Its zero value is ready for use.
type Server struct {
	mu      sync.Mutex
	minor   int
	expires time.Time
}

// AtLeast reports whether the API server is, or emulates, 1.minor or later. One that will not tell counts as older.
func (s *Server) AtLeast(p *loop.Pass, minor int) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.Now().Before(s.expires) {
		return s.minor >= minor, nil
	}
	info, err := loop.GetJSON[version.Info](p, "/version", nil)
	switch {
	case apierrors.IsForbidden(err) || apierrors.IsNotFound(err):
		s.minor = 0
	case err != nil:
		return false, fmt.Errorf("reading the API server's version: %w", err)
	default:
		s.minor = minorOf(info)
	}
	s.expires = p.Now().Add(lifetime)
	return s.minor >= minor, nil
}

// minorOf returns 0 if the number cannot be read. Vendors add a sign to it, as in "37+".
func minorOf(info *version.Info) int {
	minor, _ := strconv.Atoi(strings.TrimSuffix(cmp.Or(info.EmulationMinor, info.Minor), "+"))
	return minor
}
