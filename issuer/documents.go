package issuer

import (
	"encoding/json"

	strictjson "sigs.k8s.io/json"

	"github.com/irsad/irsad/keys"
)

// These are the HTTP headers of both documents, wherever they are hosted.
// The documents must be cacheable, because "no-cache" is reported to make STS fetch them for every token exchange.
const (
	ContentType  = "application/json"
	CacheControl = "public, max-age=300"
)

// A DiscoveryDocument is the content of /.well-known/openid-configuration, as far as STS reads it.
type DiscoveryDocument struct {
	Issuer                string   `json:"issuer"`
	JWKSURI               string   `json:"jwks_uri"`
	AuthorizationEndpoint string   `json:"authorization_endpoint"`
	ResponseTypes         []string `json:"response_types_supported"`
	SubjectTypes          []string `json:"subject_types_supported"`
	Algorithms            []string `json:"id_token_signing_alg_values_supported"`
	Claims                []string `json:"claims_supported"`
}

// ParseDiscovery reads anyone's discovery document, and checks only that it is JSON of the right shape.
// Names are case-sensitive, as they are in OpenID Connect. With an error, it still returns the members that it could read.
func ParseDiscovery(data []byte) (DiscoveryDocument, error) {
	var document DiscoveryDocument
	err := strictjson.UnmarshalCaseSensitivePreserveInts(data, &document)
	return document, err
}

// Discovery returns the discovery document. It lists every algorithm that Kubernetes signs with, whatever the keys are today.
// Verifiers cache this document for a long time, and would otherwise refuse the first tokens after a move from RSA to EC.
func (i Issuer) Discovery() []byte {
	return indented(DiscoveryDocument{
		Issuer:                i.URL(),
		JWKSURI:               i.JWKSURL(),
		AuthorizationEndpoint: "urn:kubernetes:programmatic_authorization",
		ResponseTypes:         []string{"id_token"},
		SubjectTypes:          []string{"public"},
		Algorithms:            []string{"ES256", "ES384", "ES512", "RS256"},
		Claims:                []string{"aud", "exp", "iat", "iss", "sub"},
	})
}

type jwks struct {
	Keys []keys.Key `json:"keys"`
}

// JWKS returns the key set document. Equal sets give equal bytes.
func JWKS(set keys.Set) []byte {
	return indented(jwks{Keys: append([]keys.Key{}, set.Keys()...)})
}

func indented[T DiscoveryDocument | jwks](document T) []byte {
	data, err := json.MarshalIndent(document, "", "  ")
	if err != nil {
		panic(err) // Only a zero keys.Key fails to marshal, and no parser returns one.
	}
	return append(data, '\n')
}
