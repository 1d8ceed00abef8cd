//go:build !linux

package main

import "fmt"

func isolate() error { return fmt.Errorf("%w: that takes Linux", errNoNamespace) }
