package keys_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"

	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/keys"
)

func jwks(entries ...jose.JSONWebKey) []byte {
	parts := make([]string, len(entries))
	for i, entry := range entries {
		parts[i] = string(testkeys.Must(entry.MarshalJSON()))
	}
	return []byte(`{"keys":[` + strings.Join(parts, ",") + `]}`)
}

func TestJWKSAsAFileAndAsServed(t *testing.T) {
	derived := parsed(publicPEM(ecKey)).String()
	named := jose.JSONWebKey{Key: ecKey.Public(), KeyID: "kms/1", Algorithm: "RS256"}
	unnamed := jose.JSONWebKey{Key: ecKey.Public()}
	secret := jose.JSONWebKey{Key: []byte("secret"), KeyID: "s"}
	for _, c := range []struct {
		name string
		data []byte
		// Each of these is the list of key IDs, or a part of the error.
		asFile, asServed string
	}{
		{"an external signer's ID", jwks(named), "kms/1", "kms/1"},
		{"the doubled form", jwks(unnamed, named), "kms/1", "kms/1"},
		{"no ID", jwks(unnamed), derived, `has no "kid"`},
		{"a private key", jwks(jose.JSONWebKey{Key: ecKey, KeyID: "p"}), "p", "is a private key"},
		{"a lone JWK", testkeys.Must(named.MarshalJSON()), "kms/1", "not a JWKS"},
		{"one ID on two keys", jwks(named, jose.JSONWebKey{Key: rsaKey.Public(), KeyID: "kms/1"}), "two different keys", "two different keys"},
		{"a shared secret", jwks(named, secret), "key 2 is of an unusable", "key 2 is of an unusable"},
		{"an encryption key", jwks(jose.JSONWebKey{Key: ecKey.Public(), KeyID: "e", Use: "enc"}), "not for signatures", "not for signatures"},
		{"an escape code in the ID", jwks(jose.JSONWebKey{Key: ecKey.Public(), KeyID: "\x1b[2J"}), "unprintable", "unprintable"},
		{"no keys", jwks(), "with no keys", "with no keys"},
		{"cut short", jwks(named)[:50], "truncated", "truncated"},
	} {
		for want, parse := range map[*string]func([]byte) (keys.Set, error){&c.asFile: keys.Parse, &c.asServed: keys.ParseJWKS} {
			set, err := parse(c.data)
			if err == nil && (set.String() != *want || set.Keys()[0].Algorithm() != "ES384") {
				t.Errorf("%s: want %q, got %v", c.name, *want, set)
			}
			wantsIDs := slices.Contains([]string{"kms/1", "p", derived}, *want)
			if err != nil && (wantsIDs || !strings.Contains(err.Error(), *want)) {
				t.Errorf("%s: want %q, got %v", c.name, *want, err)
			}
		}
	}
}

func TestSetsCompareByKeyAndOverlapByMaterial(t *testing.T) {
	plain := parsed(publicPEM(ecKey))
	renamed := testkeys.Must(keys.Parse(jwks(jose.JSONWebKey{Key: ecKey.Public(), KeyID: "other"})))
	if plain.Equal(renamed) || plain.Without(renamed).Len() != 1 || !plain.Overlaps(renamed) {
		t.Error("one key under two IDs must be unequal, yet overlap")
	}
	if plain.Overlaps(parsed(publicPEM(rsaKey))) || plain.Without(plain).Len() != 0 {
		t.Error("different keys must not overlap")
	}
}
