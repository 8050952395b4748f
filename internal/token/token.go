// Package token reads ServiceAccount tokens. Nothing that it returns or prints holds one.
package token

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/irsad/irsad/keys"
)

// maxLength is what STS takes.
const maxLength = 20000

var errMalformed = errors.New("is not a JWT that is signed with RS256, RS384, RS512, ES256, ES384 or ES512")

// A Token has its fields as it claims them. None is verified.
type Token struct {
	KeyID, Algorithm, Issuer, Subject string
	Audiences                         []string
	// These are zero where the claim is absent.
	IssuedAt, NotBefore, Expiry time.Time

	signed *jose.JSONWebSignature
}

// Parse does not say why it fails, as the library's reason may quote the token.
func Parse(text string) (Token, error) {
	if len(text) > maxLength {
		return Token{}, errors.New("is longer than the limit of 20,000 characters, which is STS's")
	}
	signed, err := jose.ParseSignedCompact(strings.TrimSpace(text), []jose.SignatureAlgorithm{jose.RS256, jose.RS384, jose.RS512, jose.ES256, jose.ES384, jose.ES512})
	if err != nil {
		return Token{}, errMalformed
	}
	var claims jwt.Claims
	if json.Unmarshal(signed.UnsafePayloadWithoutVerification(), &claims) != nil {
		return Token{}, errMalformed
	}
	header := signed.Signatures[0].Header
	return Token{
		KeyID: header.KeyID, Algorithm: header.Algorithm, Issuer: claims.Issuer, Subject: claims.Subject, Audiences: claims.Audience,
		IssuedAt: claims.IssuedAt.Time(), NotBefore: claims.NotBefore.Time(), Expiry: claims.Expiry.Time(), signed: signed,
	}, nil
}

// VerifiesWith reports whether the key that the token names is in set, and has signed it.
func (t Token) VerifiesWith(set keys.Set) bool {
	return slices.ContainsFunc(set.Keys(), func(key keys.Key) bool { return key.ID() == t.KeyID && t.IsSignedBy(key) })
}

// IsSignedByAny ignores the key ID, which old tokens lack.
func (t Token) IsSignedByAny(set keys.Set) bool { return slices.ContainsFunc(set.Keys(), t.IsSignedBy) }

// IsSignedBy checks the signature alone.
func (t Token) IsSignedBy(key keys.Key) bool {
	var jwk jose.JSONWebKey
	data, err := key.MarshalJSON()
	if err != nil || jwk.UnmarshalJSON(data) != nil {
		return false
	}
	_, err = t.signed.Verify(jwk.Key)
	return err == nil
}
