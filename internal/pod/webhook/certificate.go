package webhook

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/irsad/irsad/internal/tls/pki"
)

// These are AWS's.
const (
	defaultCertFile = "/etc/webhook/certs/tls.crt"
	defaultKeyFile  = "/etc/webhook/certs/tls.key"
)

func (p *process) newCertifier() (certifier, error) {
	c := p.config
	if c.TLSCert == "" && c.Webhook.InCluster {
		return p.newOwnCA(), nil
	}
	files := &pki.Files{Cert: cmp.Or(c.TLSCert, defaultCertFile), Key: cmp.Or(c.TLSKey, defaultKeyFile), Serving: &p.certificate}
	_, err := files.Reload(time.Now())
	if err != nil && c.TLSCert == "" {
		err = fmt.Errorf("%w, or leave out --in-cluster=false for a certificate of irsad's own", err)
	}
	return &certificateFiles{process: p, files: files}, err
}

// certificateFiles are someone else's, such as cert-manager's, and so is the caBundle.
type certificateFiles struct {
	*process
	files *pki.Files
}

func (f *certificateFiles) ready() error {
	if err := pki.CheckDates(f.certificate.Current().Leaf, time.Now()); err != nil {
		return fmt.Errorf("the certificate in use %w", err)
	}
	return nil
}

func (f *certificateFiles) run(ctx context.Context) {
	var never bell
	for never.await(ctx, time.Second) {
		changed, err := f.files.Reload(time.Now())
		if changed {
			f.log.Info("certificate reloaded", "expires", f.certificate.Current().Leaf.NotAfter)
		}
		f.faults.note(taskCertificate, err)
	}
}
