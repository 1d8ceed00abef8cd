package csrsigning

import (
	"crypto/tls"
	"time"
)

type Config struct {
	// Signers maps each built-in signer name that has a CA to a function that gives its current pair.
	Signers  map[string]func() *tls.Certificate
	Duration time.Duration
}
