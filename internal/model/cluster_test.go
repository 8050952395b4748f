package model

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/source"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
)

type signer struct {
	name    string
	key     keys.Key
	private jose.Signer
}

func newSigners(names ...string) (signers []signer) {
	for _, name := range names {
		private := testkeys.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
		key := testkeys.Must(keys.Parse(testkeys.Must(x509.MarshalPKIXPublicKey(private.Public())))).Keys()[0]
		signingKey := jose.SigningKey{Algorithm: jose.ES256, Key: jose.JSONWebKey{Key: private, KeyID: key.ID()}}
		signers = append(signers, signer{name, key, testkeys.Must(jose.NewSigner(signingKey, nil))})
	}
	return signers
}

var (
	// The last key of each cluster appears only in the calm, so that there is always one that is not revoked.
	firstSigners  = newSigners("A", "B", "C", "D")
	secondSigners = newSigners("W", "X", "Y", "Z")
	// The stray key is a person's mistake, the forged one is put in the JWKS, and the planted one in the ledger.
	noClusters                      = newSigners("stray", "forged", "planted")
	strayKey, forgedKey, plantedKey = noClusters[0].key, noClusters[1].key, noClusters[2].key
	allSigners                      = slices.Concat(firstSigners, secondSigners, noClusters)
)

func setOf(signers ...signer) keys.Set {
	var members []keys.Key
	for _, s := range signers {
		members = append(members, s.key)
	}
	return testkeys.Set(members...)
}

func union(a, b keys.Set) keys.Set { return testkeys.Set(slices.Concat(a.Keys(), b.Keys())...) }

// A simCluster has one API server.
type simCluster struct {
	uid string
	// objectUID is that of its Cluster object in a fleet.
	objectUID string
	signers   []signer
	listed    keys.Set
	signing   signer
	isDown    bool
	// replayed, if set, is answered in place of a fresh token.
	replayed string
}

func newSimCluster(uid string, signers []signer) *simCluster {
	return &simCluster{uid: uid, objectUID: uid, signers: signers, listed: setOf(signers[0]), signing: signers[0]}
}

func (c *simCluster) usualSigners() []signer { return c.signers[:len(c.signers)-1] }
func (c *simCluster) finalSigner() signer    { return c.signers[len(c.signers)-1] }

func (c *simCluster) token(audience string) string {
	return testkeys.Must(jwt.Signed(c.signing.private).Claims(jwt.Claims{Audience: jwt.Audience{audience}}).Serialize())
}

// apiServerOf is a process's connection to its cluster.
type apiServerOf struct{ *process }

func (apiServerOf) Connection() source.Connection { return source.Connection{Server: "https://api"} }

func (a apiServerOf) SigningIssuer(context.Context) string { return a.issuer.URL() }

func (a apiServerOf) Survey(context.Context) source.Survey {
	a.running.noteAnswer(a.cluster.listed, a.cluster.isDown)
	if a.cluster.isDown {
		return source.Survey{ViaKubeconfig: []source.Answer{{Err: errLost}}}
	}
	return source.Survey{ViaKubeconfig: []source.Answer{{Keys: a.cluster.listed, Server: a}}, UID: a.cluster.uid}
}

func (a apiServerOf) RequestToken(_ context.Context, _ kube.ObjectName, audience string) (string, error) {
	switch {
	case a.cluster.isDown:
		return "", errLost
	case a.cluster.replayed != "":
		return a.cluster.replayed, nil
	}
	return a.cluster.token(audience), nil
}

// parsedSets spares the model from parsing the same few documents again and again.
var parsedSets sync.Map

func keysIn(jwks []byte) keys.Set {
	text := string(bytes.TrimSpace(jwks))
	if known, isKnown := parsedSets.Load(text); isKnown {
		return known.(keys.Set)
	}
	set, _ := keys.ParseJWKS(jwks) // A document that is empty or gone has none.
	parsedSets.Store(text, set)
	return set
}

// served returns what a daemon answers for the JWKS, or nil.
func (p *process) served() []byte {
	if p.server == nil || p.server.Handler == nil {
		return nil
	}
	answer := httptest.NewRecorder()
	p.server.Handler.ServeHTTP(answer, p.request)
	if answer.Code != http.StatusOK {
		return nil
	}
	return answer.Body.Bytes()
}

// publicJWKS returns what the issuer URL answers, and the daemon that answers it, if any.
func (w *world) publicJWKS() ([]byte, *process) {
	switch {
	case w.movedJWKS != nil:
		return w.movedJWKS, nil
	case w.host == elsewhere:
		return issuer.JWKS(setOf(w.owner.signers...)), nil
	case w.host != onServer:
		return w.jwks.current().Data, nil
	}
	for _, daemon := range w.daemons {
		if w.isFleet || daemon.followed != w.ledger.latest() {
			daemon.followLedger() // It does so each second.
		}
		if jwks := daemon.served(); jwks != nil && daemon.server.CanAnswer() {
			return jwks, daemon
		}
	}
	return nil, nil
}

// Get implements readback.Internet.
func (w *world) Get(_ context.Context, url string) (issuer.Answer, error) {
	jwks, _ := w.publicJWKS()
	if jwks == nil || !strings.HasSuffix(url, w.issuer.JWKSPath()) {
		return issuer.Answer{Status: http.StatusNotFound}, nil
	}
	return issuer.Answer{Status: http.StatusOK, Body: jwks}, nil
}

// Fetch implements readback.Internet.
func (w *world) Fetch(_ context.Context, iss issuer.Issuer, trust issuer.Trust) (issuer.Published, error) {
	jwks, daemon := w.publicJWKS()
	isLinked := w.discovery == nil || w.movedJWKS != nil || bytes.Contains(w.discovery.current().Data, []byte(`"`+iss.URL()+`"`))
	switch {
	case jwks == nil && w.host == onServer:
		return issuer.Published{}, issuer.ErrUnreachable
	case jwks == nil || !isLinked:
		return issuer.Published{}, &issuer.StatusError{URL: iss.URL(), Status: http.StatusNotFound}
	}
	chain := issuer.Chain{Anchor: issuer.PublicRoot}
	if ca := daemon.servedCA(); ca != nil {
		if !slices.ContainsFunc(trust.CAs, ca.Equal) {
			return issuer.Published{}, &issuer.UntrustedError{Last: ca, Err: x509.UnknownAuthorityError{}}
		}
		chain = issuer.Chain{Anchor: issuer.PrivateCA, Thumbprint: issuer.Thumbprint(ca)}
	}
	if keysIn(jwks).Len() == 0 {
		return issuer.Published{}, fmt.Errorf("%s %w", iss.JWKSURL(), keys.ErrEmpty)
	}
	return issuer.Published{JWKSURL: iss.JWKSURL(), Keys: keysIn(jwks), Chains: []issuer.Chain{chain}}, nil
}

// servedCA returns the last certificate that a daemon sends, or nil.
func (p *process) servedCA() *x509.Certificate {
	if p == nil || p.server == nil || p.server.Certificate.Current() == nil {
		return nil
	}
	der := p.server.Certificate.Current().Certificate[1]
	if p.lastCA == nil || !bytes.Equal(p.lastCA.Raw, der) {
		p.lastCA = testkeys.Must(x509.ParseCertificate(der))
	}
	return p.lastCA
}
