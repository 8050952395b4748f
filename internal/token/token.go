// Package token reads the claims of ServiceAccount tokens, and checks their signatures. Start with [Parse].
//
// A token is a credential, so no error of this package quotes one.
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

// maxLength is the length of the longest token that STS accepts.
const maxLength = 20000

var algorithms = []jose.SignatureAlgorithm{jose.RS256, jose.RS384, jose.RS512, jose.ES256, jose.ES384, jose.ES512}

var errMalformed = errors.New("is not a JWT that is signed with RS256, RS384, RS512, ES256, ES384 or ES512")

// A Token holds the header and the claims of a JWT. None of them is verified.
type Token struct {
	KeyID, Algorithm, Issuer, Subject string
	Audiences                         []string
	// These times are zero if the claim is absent.
	IssuedAt, NotBefore, Expiry time.Time

	signed *jose.JSONWebSignature
}

// Parse reads a JWT without verifying it. It hides the library's error, which may quote the token.
func Parse(text string) (Token, error) {
	if len(text) > maxLength {
		return Token{}, errors.New("is longer than STS's limit of 20,000 characters")
	}
	signed, err := jose.ParseSignedCompact(strings.TrimSpace(text), algorithms)
	if err != nil {
		return Token{}, errMalformed
	}
	var claims jwt.Claims
	if json.Unmarshal(signed.UnsafePayloadWithoutVerification(), &claims) != nil {
		return Token{}, errMalformed
	}
	header := signed.Signatures[0].Header
	return Token{
		KeyID:     header.KeyID,
		Algorithm: header.Algorithm,
		Issuer:    claims.Issuer,
		Subject:   claims.Subject,
		Audiences: claims.Audience,
		IssuedAt:  claims.IssuedAt.Time(),
		NotBefore: claims.NotBefore.Time(),
		Expiry:    claims.Expiry.Time(),
		signed:    signed,
	}, nil
}

// VerifiesWith reports whether the key that the token names is in set, and has signed it.
func (t Token) VerifiesWith(set keys.Set) bool {
	return slices.ContainsFunc(set.Keys(), func(key keys.Key) bool { return key.ID() == t.KeyID && t.IsSignedBy(key) })
}

// IsSignedByAny reports whether any key in set has signed the token. It ignores the key ID, which legacy tokens lack.
func (t Token) IsSignedByAny(set keys.Set) bool { return slices.ContainsFunc(set.Keys(), t.IsSignedBy) }

// IsSignedBy reports whether key has signed the token. It checks no claim.
func (t Token) IsSignedBy(key keys.Key) bool {
	var jwk jose.JSONWebKey
	data, err := key.MarshalJSON()
	if err != nil || jwk.UnmarshalJSON(data) != nil {
		return false
	}
	_, err = t.signed.Verify(jwk.Key)
	return err == nil
}
