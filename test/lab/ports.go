package lab

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

var reservations sync.Map // port -> net.PacketConn

// FreePort reserves a loopback TCP port for as long as this process lives.
// It lies below the range of outgoing connections, so none takes it before its server starts or
// while that restarts. Holding the UDP port of the same number keeps other labs off it.
func FreePort() int {
	var err error
	for range 1000 {
		port := 10300 + rand.IntN(19000)
		if err = reserve(port); err == nil {
			return port
		}
	}
	panic(fmt.Errorf("no loopback port is free: %w", err))
}

func reserve(port int) error {
	addr := fmt.Sprint("127.0.0.1:", port)
	reservation, err := net.ListenPacket("udp", addr)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		_ = reservation.Close()
		return err
	}
	reservations.Store(port, reservation)
	return listener.Close()
}
