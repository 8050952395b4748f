// Package testkeys makes keys for tests.
package testkeys

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"

	"github.com/irsad/irsad/keys"
)

// New returns a key on P-256, which is quick to make.
func New() keys.Key {
	private := Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	return Must(keys.Parse(Must(x509.MarshalPKIXPublicKey(private.Public())))).Keys()[0]
}

// Set is keys.NewSet for keys that go together.
func Set(members ...keys.Key) keys.Set { return Must(keys.NewSet(members...)) }

// Must is for a test's preparations, which are not what it tests.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
