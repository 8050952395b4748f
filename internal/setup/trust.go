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

// issuerCAsFor returns the private CAs that may vouch for an issuer's host.
func (s *Setup) issuerCAsFor(iss issuer.Issuer, cluster *client.Client) ([]*x509.Certificate, error) {
	if c := s.config; c.IssuerCA != "" || c.Hosts() {
		return s.issuerCAs()
	}
	return apiissuer.ClusterCAs(context.Background(), iss, cluster), nil // its calls have time limits of their own
}

// fetchPublished trusts what a pass would, irsad's own CA included.
func (s *Setup) fetchPublished(ctx context.Context, iss issuer.Issuer, cluster *client.Client) (published issuer.Published, err error) {
	c := s.config
	trust := issuer.Trust{Thumbprints: c.Thumbprints.List}
	if trust.CAs, err = s.issuerCAsFor(iss, cluster); err != nil {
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

// storedCA returns nil if there is none to be read. The fetch then says what is missing.
func (s *Setup) storedCA(ctx context.Context, cluster *client.Client) *pki.CA {
	storage, err := s.caStorage(s.statePlace(cluster), cluster, "")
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
