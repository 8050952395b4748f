// Package sourcetest has a fake source of keys for tests. Start with [NewCluster].
package sourcetest

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"errors"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/source"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/keys"
)

// ErrDown is the error of a server that does not answer.
var ErrDown = plan.Transient(errors.New("connection refused"))

// A KeyPair is a service-account signing key.
type KeyPair struct {
	Public  keys.Key
	private *ecdsa.PrivateKey
}

// NewKeyPair returns a key on P-256, which is quick to make.
func NewKeyPair() KeyPair {
	private := testkeys.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	public := testkeys.Must(keys.Parse(testkeys.Must(x509.MarshalPKIXPublicKey(private.Public()))))
	return KeyPair{Public: public.Keys()[0], private: private}
}

// A Cluster implements source.Cluster with one API server. A test changes its fields between calls.
type Cluster struct {
	UID string
	// Issuer and Signer decide what the server's tokens look like.
	Issuer string
	Signer KeyPair
	// Keys are the keys that the server lists.
	Keys []keys.Key
	// Err fails each survey, and TokenErr each request for a token.
	Err, TokenErr error
	// AreReplicasSilent makes the server answer only through its load balancer.
	AreReplicasSilent bool
}

// NewCluster returns a cluster with a new UID, and a new key that it lists and signs with.
func NewCluster(issuerURL string) *Cluster {
	signer := NewKeyPair()
	return &Cluster{UID: rand.Text(), Issuer: issuerURL, Signer: signer, Keys: []keys.Key{signer.Public}}
}

// AddKey has the server list a further key, and returns it.
func (c *Cluster) AddKey() KeyPair {
	added := NewKeyPair()
	c.Keys = append(c.Keys, added.Public)
	return added
}

// ReplaceKey has the server list and sign with only a new key, and returns it.
func (c *Cluster) ReplaceKey() KeyPair {
	c.Keys = nil
	c.Signer = c.AddKey()
	return c.Signer
}

// Connection implements source.Cluster.
func (c *Cluster) Connection() source.Connection {
	return source.Connection{Server: "https://api.test", ServiceAccount: kube.ObjectName{Namespace: "kube-system", Name: "irsad"}}
}

// SigningIssuer implements source.Cluster.
func (c *Cluster) SigningIssuer(context.Context) string { return c.Issuer }

// Survey implements source.Cluster.
func (c *Cluster) Survey(context.Context) source.Survey {
	if c.Err != nil {
		return source.Survey{ViaKubeconfig: []source.Answer{{URL: c.Connection().Server, Err: c.Err}}}
	}
	front := source.Answer{URL: c.Connection().Server, Keys: testkeys.Set(c.Keys...), Server: c}
	survey := source.Survey{UID: c.UID, ViaKubeconfig: []source.Answer{front}}
	if c.AreReplicasSilent {
		survey.AreReplicasSilent = true
		survey.NoReplicasReason = ErrDown.Error()
		return survey
	}
	survey.Replicas = []source.Answer{{URL: "https://replica.test", Keys: front.Keys, Server: c, IsReplica: true}}
	return survey
}

// RequestToken implements source.Server.
func (c *Cluster) RequestToken(_ context.Context, account kube.ObjectName, audience string) (string, error) {
	if c.TokenErr != nil {
		return "", c.TokenErr
	}
	key := jose.JSONWebKey{Key: c.Signer.private, KeyID: c.Signer.Public.ID()}
	signer := testkeys.Must(jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil))
	subject := "system:serviceaccount:" + account.Namespace + ":" + account.Name
	return jwt.Signed(signer).Claims(jwt.Claims{Issuer: c.Issuer, Subject: subject, Audience: jwt.Audience{audience}}).Serialize()
}
