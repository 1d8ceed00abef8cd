package intern

import (
	"crypto/sha256"
	"encoding/binary"
	"sync/atomic"
	"weak"
)

// Recent remembers what some encodings have lately been decoded to, so that a repeat costs only a hash.
// It has a fixed size, and keeps no value alive. The zero value is ready to use.
type Recent[T any] struct {
	slots [512]atomic.Pointer[decoded[T]]
}

type decoded[T any] struct {
	sum   [sha256.Size]byte
	value weak.Pointer[T]
}

// Get returns what decode has returned for the same bytes, or calls it.
func (r *Recent[T]) Get(encoding []byte, decode func() (*T, error)) (*T, error) {
	sum := sha256.Sum256(encoding)
	slot := &r.slots[int(binary.BigEndian.Uint16(sum[:]))%len(r.slots)]
	if known := slot.Load(); known != nil && known.sum == sum {
		if value := known.value.Value(); value != nil {
			return value, nil
		}
	}
	value, err := decode()
	if err == nil {
		slot.Store(&decoded[T]{sum, weak.Make(value)})
	}
	return value, err
}
