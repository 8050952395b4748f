package webhook

import (
	"cmp"
	"context"
	"fmt"
	"time"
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
	files := &certificateFiles{process: p, cert: cmp.Or(c.TLSCert, defaultCertFile), key: cmp.Or(c.TLSKey, defaultKeyFile)}
	_, err := p.certificate.Reload(files.cert, files.key)
	if err != nil && c.TLSCert == "" {
		err = fmt.Errorf("%w, or leave out --in-cluster=false for a certificate of irsad's own", err)
	}
	return files, err
}

// certificateFiles are someone else's, such as cert-manager's, and so is the caBundle.
type certificateFiles struct {
	*process
	cert, key string
}

func (f *certificateFiles) ready() error { return nil }

func (f *certificateFiles) run(ctx context.Context) {
	var never bell
	for never.await(ctx, time.Second) {
		changed, err := f.certificate.Reload(f.cert, f.key)
		if changed {
			f.log.Info("certificate reloaded", "expires", f.certificate.Current().Leaf.NotAfter)
		}
		f.faults.note(taskCertificate, err)
	}
}
