package apiissuer

import (
	"context"
	"crypto/x509"
	"errors"

	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/issuer"
)

// ClusterCAs returns the kubeconfig's CA if iss is that cluster's API server, and
// otherwise none. Its thumbprint lets whoever gets a certificate from it for the
// issuer's name serve keys, so it is not enough that it happens to vouch for the host:
// the API server must hold a certificate for that very name, and no other kind of
// server may be answering there. A host that gives no answer is left for the caller to explain.
func ClusterCAs(ctx context.Context, iss issuer.Issuer, cluster *client.Client) []*x509.Certificate {
	if _, err := Parse(iss.URL()); err != nil || cluster == nil {
		return nil
	}
	cas := cluster.CAsForName(ctx, iss.Hostname())
	if len(cas) == 0 {
		return nil
	}
	if isOtherServer(iss.Fetch(ctx, issuer.Trust{CAs: cas})) {
		return nil
	}
	return cas
}

func isOtherServer(published issuer.Published, fetchErr error) bool {
	if refusal, ok := errors.AsType[*issuer.StatusError](fetchErr); ok {
		return !refusal.ByAPIServer
	}
	if document, ok := errors.AsType[*issuer.DiscoveryError](fetchErr); ok {
		return !document.ByAPIServer
	}
	return fetchErr == nil && !published.ByAPIServer
}

// AwaitsSigning reports whether a fetch failed only because the API server signs
// with another issuer yet. Its discovery document names the one that signs, so a
// migration cannot wait for that document.
func AwaitsSigning(iss issuer.Issuer, fetchErr error) bool {
	found, ok := errors.AsType[*issuer.DiscoveryError](fetchErr)
	return ok && found.ByAPIServer && found.Issuer != iss.URL() && found.JWKSURI == iss.URL()+"/"+JWKSPath
}

// FetchKeys reads the API server's JWKS from outside, without the discovery document.
func FetchKeys(ctx context.Context, iss issuer.Issuer, trust issuer.Trust) (issuer.Published, error) {
	own, err := issuer.New(iss.URL(), JWKSPath)
	if err != nil {
		return issuer.Published{}, err
	}
	return own.FetchJWKS(ctx, trust)
}
