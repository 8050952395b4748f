package daemon

import (
	"context"
	"fmt"
	"time"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/tls/acme"
	"github.com/irsad/irsad/internal/tls/pki"
)

const certificatePoll = 500 * time.Millisecond

// loadCertificateFiles fails if --tls-cert holds a certificate that clients would refuse.
// At the start that ends the daemon, and at a reload it keeps the running settings and their certificate.
func loadCertificateFiles(server *reconcile.Server, c config.Serving) error {
	if c.TLSCert == "" {
		return nil
	}
	server.Files = &pki.Files{Cert: c.TLSCert, Key: c.TLSKey, Host: server.Issuer.Hostname(), Serving: &server.Certificate}
	_, err := server.Files.Reload(time.Now())
	return err
}

// keepCertificate calls changed for a new certificate, whose CA may need a new thumbprint,
// and when a problem begins or ends, so that a pass reports it.
func (d *daemon) keepCertificate(ctx context.Context, server *reconcile.Server, mayOrder func() bool, changed func()) {
	if server.ACME != nil {
		server.ACME.Keep(ctx, acme.Hooks{MayOrder: mayOrder, Changed: changed, Log: d.log})
		return
	}
	var lastProblem string
	every(ctx, certificatePoll, func() {
		isNew, err := false, server.RenewCertificate(time.Now())
		if server.Files != nil {
			isNew, err = server.Files.Reload(time.Now())
		}
		problem := ""
		if err != nil {
			problem = err.Error()
		}
		if problem != "" && problem != lastProblem {
			d.log.Warn("keeping the certificate in use", "error", problem)
		}
		if isNew {
			d.log.Info("certificate reloaded", "not_after", server.Certificate.Current().Leaf.NotAfter)
		}
		if isNew || problem != lastProblem {
			changed()
		}
		lastProblem = problem
	})
}

// checkServedCertificate fails once a certificate from files has expired in place. ACME is left out,
// because its CA can only validate a renewal through a server that is ready.
func checkServedCertificate(server *reconcile.Server) error {
	if server == nil || server.Files == nil {
		return nil
	}
	if err := pki.CheckDates(server.Certificate.Current().Leaf, time.Now()); err != nil {
		return fmt.Errorf("the certificate in use %w", err)
	}
	return nil
}
