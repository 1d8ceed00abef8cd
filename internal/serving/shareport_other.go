//go:build !unix || solaris

package serving

import (
	"errors"
	"syscall"
)

func sharePort(_, _ string, _ syscall.RawConn) error {
	return errors.New("--permit-port-sharing needs SO_REUSEPORT, which this system lacks")
}
