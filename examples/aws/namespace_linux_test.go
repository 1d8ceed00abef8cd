package main

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// inNamespace marks the processes that descend from the one for which the namespace was made.
const inNamespace = "AWS_EXAMPLE_IN_NAMESPACE"

// isolate returns nil only in a process whose network has been seen to hold nothing but loopback.
func isolate() error {
	if os.Getenv(inNamespace) == "" {
		return rerunInNamespace()
	}
	interfaces, err := interfaceNames()
	if err != nil {
		return fmt.Errorf("listing the interfaces: %w", err)
	}
	routes, err := routeDestinations()
	if err != nil {
		return fmt.Errorf("listing the routes: %w", err)
	}
	if err := onlyLoopback(interfaces, routes); err != nil {
		return err
	}
	err = raiseLoopback()
	// Some distributions let a user make a namespace, but grant no capability in it.
	if errors.Is(err, os.ErrPermission) {
		return fmt.Errorf("%w: bringing lo up: %w", errNoNamespace, err)
	}
	return err
}

// rerunInNamespace runs this program again in a new network namespace, and exits as that does. It returns only on a failure.
func rerunInNamespace() error {
	cmd := exec.Command(os.Args[0], os.Args[1:]...)
	cmd.Env = append(os.Environ(), inNamespace+"=1", "AWS_EC2_METADATA_DISABLED=true")
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	// The kernel sends Pdeathsig when the thread that started the child ends, so that thread has to last.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("%w: %w", errNoNamespace, err)
	}
	err := cmd.Wait()
	if cmd.ProcessState != nil && cmd.ProcessState.Exited() {
		os.Exit(cmd.ProcessState.ExitCode())
	}
	return fmt.Errorf("running the tests in their namespace: %w", err)
}

func interfaceNames() ([]string, error) {
	interfaces, err := net.Interfaces()
	var names []string
	for _, device := range interfaces {
		names = append(names, device.Name)
	}
	return names, err
}

// routeDestinations reads every routing table of every address family from the kernel.
func routeDestinations() ([]netip.Prefix, error) {
	dump, err := syscall.NetlinkRIB(syscall.RTM_GETROUTE, syscall.AF_UNSPEC)
	if err != nil {
		return nil, err
	}
	messages, err := syscall.ParseNetlinkMessage(dump)
	if err != nil {
		return nil, err
	}
	var destinations []netip.Prefix
	for _, message := range messages {
		if message.Header.Type != syscall.RTM_NEWROUTE {
			continue
		}
		attributes, err := syscall.ParseNetlinkRouteAttr(&message)
		if err != nil {
			return nil, err
		}
		// A default route has no destination attribute.
		address := netip.IPv4Unspecified()
		for _, attribute := range attributes {
			if attribute.Attr.Type == syscall.RTA_DST {
				address, _ = netip.AddrFromSlice(attribute.Value)
			}
		}
		// The prefix length is the second byte of the kernel's struct rtmsg.
		destinations = append(destinations, netip.PrefixFrom(address, int(message.Data[1])))
	}
	return destinations, nil
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
