package setup

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/irsad/irsad/internal/kube/apiissuer"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/tls/pki"
	"github.com/irsad/irsad/issuer"
)

// issuerCAs returns the certificates in --issuer-ca, if that is set.
func (s *Setup) issuerCAs() ([]*x509.Certificate, error) {
	if s.config.IssuerCA == "" {
		return nil, nil
	}
	cas, err := pki.ReadCertificates(s.config.IssuerCA)
	if err != nil {
		return nil, fmt.Errorf("--issuer-ca %w", err)
	}
	return cas, nil
}

// issuerCAsFor returns the private CAs to trust for an issuer's host. If the API server may be the issuer, it asks that for its CA.
func (s *Setup) issuerCAsFor(iss issuer.Issuer, cluster *client.Client) ([]*x509.Certificate, error) {
	if s.config.IssuerCA != "" || s.config.Hosts() {
		return s.issuerCAs()
	}
	return apiissuer.ClusterCAs(context.Background(), iss, cluster), nil // Its calls have timeouts of their own.
}

// fetchPublished fetches the issuer's documents. It trusts the same CAs as a pass does, including irsad's own.
func (s *Setup) fetchPublished(ctx context.Context, iss issuer.Issuer, cluster *client.Client) (published issuer.Published, err error) {
	c := s.config
	trust := issuer.Trust{Thumbprints: c.Thumbprints.List}
	trust.CAs, err = s.issuerCAsFor(iss, cluster)
	if err != nil {
		return published, err
	}
	if c.HasOwnCA() {
		if ca := s.storedCA(ctx, cluster); ca != nil {
			trust.CAs = append(trust.CAs, ca.Certificate)
		}
	}
	published, err = iss.Fetch(ctx, trust)
	if !c.Hosts() && apiissuer.AwaitsSigning(iss, err) {
		published, err = apiissuer.FetchKeys(ctx, iss, trust)
	}
	if fix := apiissuer.Explain(iss, err); fix != "" {
		return published, fmt.Errorf("%w. %s", err, fix)
	}
	if errors.As(err, new(*issuer.UntrustedError)) {
		err = fmt.Errorf("%w; pass its CA as --issuer-ca", err)
	}
	return published, err
}

// storedCA returns irsad's own CA, or nil if it cannot be read. The fetch then fails with an error about the untrusted certificate.
func (s *Setup) storedCA(ctx context.Context, cluster *client.Client) *pki.CA {
	storage, err := s.caStorage(s.stateLocation(cluster), cluster, "")
	if err != nil {
		return nil
	}
	stored, err := storage.Store.Read(ctx)
	if err != nil {
		return nil
	}
	ca, _ := pki.ParseCA(stored.Data)
	return ca
}
