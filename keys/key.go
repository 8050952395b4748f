// Package keys reads Kubernetes service-account signing keys and names them as
// kube-apiserver does. Start with [ReadFile] or [ParseJWKS].
//
// Input may hold private keys, but no type in this package can: only public
// halves leave the parser.
package keys

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/go-jose/go-jose/v4"
)

const (
	minRSABits  = 2048
	maxRSABits  = 16384
	maxIDLength = 1024 // Kubernetes allows an external signer this much.

	usableTypes = "Kubernetes and STS take only RSA keys and EC keys on P-256, P-384 or P-521"
)

// A Key is a public key with its key ID. Two Keys are == if they have the same public key and the same ID.
type Key struct {
	id        string
	der       string // This is PKIX. A parsed key is not kept, because it could point into its private key.
	algorithm jose.SignatureAlgorithm
}

// newKey checks that public is safe to publish. If id is empty, the key gets the ID that kube-apiserver would derive.
func newKey(public crypto.PublicKey, id string) (Key, error) {
	algorithm, err := algorithmOf(public)
	if err != nil {
		return Key{}, err
	}
	der, err := x509.MarshalPKIXPublicKey(public)
	if err != nil {
		return Key{}, fmt.Errorf("is not a valid key: %w", err)
	}
	if len(id) > maxIDLength || strings.ContainsFunc(id, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return Key{}, fmt.Errorf("has a key ID that is unprintable or over %d bytes; remove its \"kid\" to have it derived", maxIDLength)
	}
	key := Key{id: id, der: string(der), algorithm: algorithm}
	if id == "" {
		key.id = key.Fingerprint()
	}
	return key, nil
}

func algorithmOf(public crypto.PublicKey) (jose.SignatureAlgorithm, error) {
	switch public := public.(type) {
	case *rsa.PublicKey:
		return jose.RS256, checkRSA(public)
	case *ecdsa.PublicKey:
		switch curve := public.Params().Name; curve {
		case "P-256":
			return jose.ES256, nil
		case "P-384":
			return jose.ES384, nil
		case "P-521":
			return jose.ES512, nil
		default:
			return "", fmt.Errorf("is an EC key on %s; %s", curve, usableTypes)
		}
	case ed25519.PublicKey:
		return "", errors.New("is an Ed25519 key; " + usableTypes)
	default:
		return "", errors.New("is of an unusable key type; " + usableTypes)
	}
}

func checkRSA(public *rsa.PublicKey) error {
	bits := public.N.BitLen()
	switch {
	case bits < minRSABits:
		return fmt.Errorf("is an RSA key of %d bits, and whoever breaks it can assume every role; "+
			"give the cluster a key of at least %d bits", bits, minRSABits)
	case bits > maxRSABits:
		return fmt.Errorf("is an RSA key of %d bits; the limit is %d", bits, maxRSABits)
	case public.E < 3 || public.E%2 == 0 || public.N.Bit(0) == 0:
		return errors.New("is not a valid RSA key, so its signatures could be forged; export the key again")
	}
	return nil
}

// ID returns the "kid" that tokens signed with the key carry.
func (k Key) ID() string { return k.id }

// Algorithm returns RS256, ES256, ES384 or ES512.
func (k Key) Algorithm() string { return string(k.algorithm) }

// Fingerprint identifies the key itself, whatever its ID: the unpadded
// base64url SHA-256 of its PKIX form. kube-apiserver uses it as the ID of every
// key that it reads from a file.
func (k Key) Fingerprint() string {
	sum := sha256.Sum256([]byte(k.der))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}
