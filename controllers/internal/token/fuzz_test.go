package token

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/cluster-bootstrap/util/secrets"
)

// The reference is what the API server goes by. It differs only at the very instant of the expiry.
func FuzzExpiry(f *testing.F) {
	for _, text := range []string{"", "2030-01-01T00:00:00Z", "2020-01-01T00:00:00.5+14:00", "0001-01-01T00:00:00Z", "tomorrow"} {
		f.Add([]byte(text), uint32(1_800_000_000))
	}
	f.Fuzz(func(t *testing.T, text []byte, seconds uint32) {
		s, now := &corev1.Secret{Data: map[string][]byte{"expiration": text}}, time.Unix(int64(seconds), 0)
		if at, expired := Expiry(s, now); expired != secrets.HasExpired(s, now) && !at.Equal(now) {
			t.Errorf("at %v, %q has expired: %v", now, text, expired)
		}
	})
}
