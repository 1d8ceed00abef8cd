package main

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"testing"

	"github.com/minikcm/minikcm/examples/testbed"
)

// errNoNamespace means that this system cannot make a network namespace, or does not let this user have one.
var errNoNamespace = errors.New("these tests run only in a network namespace of their own, and none can be made here")

// skipped is why the provider must not run, or nil.
var skipped error

// TestMain confines the tests, and all that they start, to a network with no way out. The services are fakes, but the
// provider links the real ones too, and those call the instance metadata address by default.
func TestMain(m *testing.M) {
	err := isolate()
	switch {
	case errors.Is(err, errNoNamespace):
		skipped = err
		fmt.Fprintln(os.Stderr, "Skipping:", err)
		m.Run()
	case err != nil:
		fmt.Fprintln(os.Stderr, "Refusing to run:", err)
		os.Exit(1)
	default:
		testbed.Main(m, host)
	}
}

// onlyLoopback returns an error if a network has an interface or a route that could lead out of it.
func onlyLoopback(interfaces []string, routes []netip.Prefix) error {
	for _, name := range interfaces {
		if name != "lo" {
			return fmt.Errorf("the network namespace has the interface %s, and may have only lo", name)
		}
	}
	for _, route := range routes {
		if !route.Masked().Addr().IsLoopback() {
			return fmt.Errorf("the network namespace has a route to %s, and may have none beyond loopback", route)
		}
	}
	return nil
}

func TestOnlyLoopbackPassesForIsolated(t *testing.T) {
	for _, row := range []struct {
		device, route string
		isolated      bool
	}{
		{"lo", "127.0.0.0/8", true},
		{"lo", "::1/128", true},
		{"eth0", "127.0.0.0/8", false},
		{"lo", "0.0.0.0/0", false},
		{"lo", "::/0", false},
		{"lo", "192.0.2.0/24", false},
	} {
		err := onlyLoopback([]string{"lo", row.device}, []netip.Prefix{netip.MustParsePrefix(row.route)})
		if (err == nil) != row.isolated {
			t.Errorf("%+v: got the error %v", row, err)
		}
	}
}
