package apiissuer

import (
	"context"
	"crypto/x509"
	"errors"

	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/issuer"
)

// ClusterCAs returns the kubeconfig's CAs if iss is that cluster's API server, and otherwise none.
//
// Once the IAM provider has a CA's thumbprint, anyone with a certificate from that CA for the issuer's name can serve keys.
// It is therefore not enough that the CA happens to vouch for the host. The API server itself must have a certificate for that name,
// and no other kind of server may answer at the issuer URL. If nothing answers there, the CAs are returned, and the caller's fetch fails.
func ClusterCAs(ctx context.Context, iss issuer.Issuer, cluster *client.Client) []*x509.Certificate {
	if _, err := Parse(iss.URL()); err != nil || cluster == nil {
		return nil
	}
	cas := cluster.CAsForName(ctx, iss.Hostname())
	if len(cas) == 0 {
		return nil
	}
	published, err := iss.Fetch(ctx, issuer.Trust{CAs: cas})
	if isOtherServer(published, err) {
		return nil
	}
	return cas
}

// isOtherServer reports whether the result of a fetch shows that the host is not an API server.
func isOtherServer(published issuer.Published, fetchErr error) bool {
	if statusErr, ok := errors.AsType[*issuer.StatusError](fetchErr); ok {
		return !statusErr.ByAPIServer
	}
	if documentErr, ok := errors.AsType[*issuer.DiscoveryError](fetchErr); ok {
		return !documentErr.ByAPIServer
	}
	return fetchErr == nil && !published.ByAPIServer
}

// AwaitsSigning reports whether a fetch failed only because the API server still signs with another issuer.
// Its discovery document always names the issuer that it signs with, so a migration cannot wait for that document to be right first.
func AwaitsSigning(iss issuer.Issuer, fetchErr error) bool {
	documentErr, ok := errors.AsType[*issuer.DiscoveryError](fetchErr)
	return ok && documentErr.ByAPIServer && documentErr.Issuer != iss.URL() && documentErr.JWKSURI == iss.URL()+"/"+JWKSPath
}

// FetchKeys reads the API server's JWKS from the issuer URL as STS would, but without the discovery document.
func FetchKeys(ctx context.Context, iss issuer.Issuer, trust issuer.Trust) (issuer.Published, error) {
	atAPIServer, err := issuer.New(iss.URL(), JWKSPath)
	if err != nil {
		return issuer.Published{}, err
	}
	return atAPIServer.FetchJWKS(ctx, trust)
}
