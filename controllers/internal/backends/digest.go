package backends

import "hash/maphash"

// A Digest stands for some values in any order, within this process. The sum of two stands for the values of both.
// Comparing digests keeps a pass linear where comparing the values would cost ports times addresses.
type Digest uint64

// The seed is random, so that nobody can write values whose digests collide.
var seed = maphash.MakeSeed()

// DigestOf returns the digest of one value.
func DigestOf[T comparable](value T) Digest { return Digest(maphash.Comparable(seed, value)) }

// DigestOfMap returns the digest of a map's pairs.
func DigestOfMap[K, V comparable](m map[K]V) (sum Digest) {
	type pair struct {
		key   K
		value V
	}
	for key, value := range m {
		sum += DigestOf(pair{key, value})
	}
	return sum
}
