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
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"

	"github.com/minikcm/minikcm/controllers/gates"
	"github.com/minikcm/minikcm/loop"
)

// The minor versions of the first and the last release whose behaviour the loops know.
const (
	Oldest = 31
	Newest = 37
)

// lifetime is how long an answer is used, since the API server may be upgraded under a running manager.
const lifetime = 10 * time.Minute

// Server remembers the API server's release. Its zero value is ready for use.
type Server struct {
	mu      sync.Mutex
	info    version.Info
	expires time.Time
}

// AtLeast reports whether the API server is, or emulates, 1.minor or later. One that will not tell counts as older.
func (s *Server) AtLeast(p *loop.Pass, minor int) (bool, error) {
	info, err := s.ask(p)
	return err == nil && minorOf(&info) >= minor, err
}

// Has reports whether a gate is on. One that the command line does not name is on from the release 1.minor.
func (s *Server) Has(p *loop.Pass, settings gates.Settings, gate gates.Gate, minor int) (bool, error) {
	if on, named := settings[gate]; named {
		return on, nil
	}
	return s.AtLeast(p, minor)
}

// Binary returns the minor version of the API server's program, whatever it emulates. That decides how
// upstream encodes an object. A server that will not tell counts as the newest.
func (s *Server) Binary(p *loop.Pass) (int, error) {
	info, err := s.ask(p)
	return binaryOf(&info), err
}

// ask returns an empty answer for a server that will not tell.
func (s *Server) ask(p *loop.Pass) (version.Info, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.Now().Before(s.expires) {
		return s.info, nil
	}
	info, err := loop.GetJSON[version.Info](p, "/version", nil)
	switch {
	case apierrors.IsForbidden(err) || apierrors.IsNotFound(err):
		s.info = version.Info{}
	case err != nil:
		return version.Info{}, fmt.Errorf("reading the API server's version: %w", err)
	default:
		s.info = *info
	}
	s.expires = p.Now().Add(lifetime)
	return s.info, nil
}

func binaryOf(info *version.Info) int {
	binary, err := utilversion.ParseGeneric(info.GitVersion)
	if err != nil || binary.Major() != 1 {
		return Newest
	}
	return int(binary.Minor())
}

// minorOf returns 0 if the number cannot be read. Vendors add a sign to it, as in "37+".
func minorOf(info *version.Info) int {
	minor, _ := strconv.Atoi(strings.TrimSuffix(cmp.Or(info.EmulationMinor, info.Minor), "+"))
	return minor
}
