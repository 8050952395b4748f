package keys

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"
)

// maxPerType is how many RSA keys, and how many EC keys, STS takes in a JWKS.
const maxPerType = 100

// A Set is an immutable set of keys that STS could use. The zero Set is empty.
type Set struct {
	sorted []Key
}

// NewSet returns a Set without duplicates. It refuses two keys with one ID, and more keys than STS accepts.
func NewSet(keys ...Key) (Set, error) {
	sorted := slices.SortedFunc(slices.Values(keys), func(a, b Key) int { return strings.Compare(a.id, b.id) })
	sorted = slices.Compact(sorted)

	rsaKeys := 0
	for i, key := range sorted {
		if i > 0 && sorted[i-1].id == key.id {
			return Set{}, fmt.Errorf("key ID %q is on two different keys, so one of them is not the cluster's; remove it from its source", key.id)
		}
		if key.algorithm == jose.RS256 {
			rsaKeys++
		}
	}
	ecKeys := len(sorted) - rsaKeys
	if rsaKeys > maxPerType || ecKeys > maxPerType {
		return Set{}, fmt.Errorf("%d RSA and %d EC keys are more than STS takes (%d of each); remove those that no longer sign",
			rsaKeys, ecKeys, maxPerType)
	}
	return Set{sorted}, nil
}

// Keys returns the keys, sorted by ID.
func (s Set) Keys() []Key { return slices.Clone(s.sorted) }

// Len returns the number of keys.
func (s Set) Len() int { return len(s.sorted) }

// Has reports whether the set holds key, under the same ID.
func (s Set) Has(key Key) bool { return slices.Contains(s.sorted, key) }

// Equal reports whether both sets hold the same keys under the same IDs.
func (s Set) Equal(other Set) bool { return slices.Equal(s.sorted, other.sorted) }

// Without returns the keys of s that other lacks.
func (s Set) Without(other Set) Set { return Set{slices.DeleteFunc(s.Keys(), other.Has)} }

// Overlaps reports whether the sets have a key in common, under any ID.
func (s Set) Overlaps(other Set) bool {
	return slices.ContainsFunc(other.sorted, func(key Key) bool { return containsPublicKey(s.sorted, key) })
}

// String lists the key IDs.
func (s Set) String() string {
	if s.Len() == 0 {
		return "no keys"
	}
	ids := make([]string, s.Len())
	for i, key := range s.sorted {
		ids[i] = key.id
	}
	return strings.Join(ids, ", ")
}

// containsPublicKey reports whether keys holds the public key of key, under any ID.
func containsPublicKey(keys []Key, key Key) bool {
	return slices.ContainsFunc(keys, func(k Key) bool { return k.der == key.der })
}
