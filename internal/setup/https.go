package setup

import (
	"path/filepath"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/store/filestore"
	"github.com/irsad/irsad/internal/store/secretstore"
	"github.com/irsad/irsad/internal/tls/acme"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher/https"
)

// These names say where ACME's state is kept. They are part of the stored format.
const (
	acmeFile      = "acme.json"
	acmeSuffix    = "-acme"
	acmeSpareFile = "acme.pem"
)

// server returns the host for --listen. spareDir is "" for a process that keeps no spare copy of the state.
func (s *Setup) server(iss issuer.Issuer, place config.State, cluster *client.Client, spareDir string) (*https.Publisher, error) {
	server := &https.Publisher{Issuer: iss, Address: s.config.Listen, PlainHTTP: s.config.PlainHTTP}
	var err error
	switch {
	case s.config.HasOwnCA():
		server.CA, err = s.caStorage(place, cluster, spareDir)
	case s.config.ACME:
		server.ACME, err = s.acme(server, place, cluster)
	}
	if s.member != nil && s.fleet.server != nil {
		server.ShareCertificateOf(s.fleet.server)
	}
	return server, err
}

// loadCertificateFiles fails if --tls-cert holds a certificate that clients would refuse.
// At the start that ends the daemon, and at a reload it keeps the running settings and their certificate.
func (s *Setup) loadCertificateFiles(server *https.Publisher) error {
	if s.config.TLSCert == "" {
		return nil
	}
	return server.LoadCertificateFiles(s.config.TLSCert, s.config.TLSKey)
}

// acme returns the manager of the certificate for --acme. Like irsad's own CA, it keeps its private keys in a Secret or a 0600 file.
func (s *Setup) acme(server *https.Publisher, place config.State, cluster *client.Client) (*acme.Manager, error) {
	cas, err := s.issuerCAs()
	if err != nil {
		return nil, err
	}
	manager := &acme.Manager{
		Host: server.Issuer.Hostname(), Directory: s.config.Directory(), Email: s.config.ACMEEmail, CAs: cas, Serving: &server.Certificate,
	}
	if name := place.Secret; name.Name != "" {
		name.Name += acmeSuffix
		manager.Store = secretstore.Secret{Client: cluster, Name: name, Key: acmeFile, Setting: "state"}
		if dir := s.namedStateDir(); dir != "" {
			manager.Spare = filestore.File{Path: filepath.Join(dir, spareFolder, acmeSpareFile), Mode: 0o600}
		}
		return manager, nil
	}
	dir, err := s.stateDir()
	manager.Store = filestore.File{Path: filepath.Join(dir, acmeFile), Mode: 0o600}
	return manager, err
}

// caStorage returns where irsad's own CA is kept. That is never S3, because a private key belongs only in a 0600 file or a Secret.
// The CA and the ledger have separate Secrets, so that either can be restored or deleted alone.
func (s *Setup) caStorage(place config.State, cluster *client.Client, spareDir string) (*https.CAStorage, error) {
	storage := &https.CAStorage{IsShared: s.member != nil}
	if name := place.Secret; name.Name != "" {
		name.Name += caSuffix
		storage.Store = secretstore.Secret{Client: cluster, Name: name, Key: caFile, Setting: "state"}
		storage.Spare = privateFileIn(spareDir, caFile)
		return storage, nil
	}
	dir, err := s.stateDir()
	storage.Store = filestore.File{Path: filepath.Join(dir, caFile), Mode: 0o600}
	storage.Certificate = filestore.File{Path: filepath.Join(dir, caPublicFile), Mode: 0o644}
	return storage, err
}
