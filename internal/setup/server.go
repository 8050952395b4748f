package setup

import (
	"path/filepath"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/internal/tls/acme"
	"github.com/irsad/irsad/issuer"
)

// Where ACME's state lives. These names are part of the stored format.
const (
	acmeFile      = "acme.json"
	acmeSuffix    = "-acme"
	acmeSpareFile = "acme.pem"
)

func (s *Setup) server(iss issuer.Issuer, state config.State, cluster *client.Client) (server *reconcile.Server, err error) {
	server = &reconcile.Server{Issuer: iss, Address: s.config.Listen, PlainHTTP: s.config.PlainHTTP}
	if s.config.HasOwnCA() {
		server.CA, server.CACopy, err = s.ca(state, cluster)
	}
	if s.config.ACME {
		server.ACME, err = s.acme(server, state, cluster)
	}
	return server, err
}

// acme keeps its keys as ca does.
func (s *Setup) acme(server *reconcile.Server, state config.State, cluster *client.Client) (*acme.Manager, error) {
	cas, err := s.issuerCAs()
	if err != nil {
		return nil, err
	}
	manager := &acme.Manager{
		Host: server.Issuer.Hostname(), Directory: s.config.Directory(), Email: s.config.ACMEEmail, CAs: cas, Serving: &server.Certificate,
	}
	if name := state.Secret; name.Name != "" {
		name.Name += acmeSuffix
		manager.Store = secretstore.Secret{Client: cluster, Name: name, Key: acmeFile, Setting: "state"}
		if dir := s.namedStateDir(); dir != "" {
			manager.Spare = filestore.File{Path: filepath.Join(dir, spareDir, acmeSpareFile), Mode: 0o600}
		}
		return manager, nil
	}
	dir, err := s.stateDir()
	manager.Store = filestore.File{Path: filepath.Join(dir, acmeFile), Mode: 0o600}
	return manager, err
}

// ca never goes to S3: its key lives only in a 0600 file or a Secret. The Secret
// is not the ledger's, so that either can be restored or deleted alone.
func (s *Setup) ca(state config.State, cluster *client.Client) (whole, public store.Blob, err error) {
	if name := state.Secret; name.Name != "" {
		name.Name += caSuffix
		return secretstore.Secret{Client: cluster, Name: name, Key: caFile, Setting: "state"}, nil, nil
	}
	dir, err := s.stateDir()
	return filestore.File{Path: filepath.Join(dir, caFile), Mode: 0o600}, filestore.File{Path: filepath.Join(dir, caPublicFile), Mode: 0o644}, err
}
