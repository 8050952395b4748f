package webhook

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/irsad/irsad/internal/tls/pki"
)

const (
	// The default paths are those of AWS's webhook, so that irsad can replace it in an existing Deployment.
	defaultCertFile = "/etc/webhook/certs/tls.crt"
	defaultKeyFile  = "/etc/webhook/certs/tls.key"

	reloadInterval = time.Second
)

// certificateFiles is the certificateSource for files that another program, such as cert-manager, renews.
// That program also keeps the caBundle.
type certificateFiles struct {
	*process
	files *pki.Files
}

func (p *process) newCertificateFiles() (*certificateFiles, error) {
	files := &pki.Files{
		Cert:    cmp.Or(p.config.TLSCert, defaultCertFile),
		Key:     cmp.Or(p.config.TLSKey, defaultKeyFile),
		Serving: &p.certificate,
	}
	if _, err := files.Reload(time.Now()); err != nil {
		if p.config.TLSCert == "" {
			return nil, fmt.Errorf("%w, or leave out --in-cluster=false so that irsad creates its own certificate", err)
		}
		return nil, err
	}
	return &certificateFiles{process: p, files: files}, nil
}

func (f *certificateFiles) ready() error {
	if err := pki.CheckDates(f.certificate.Current().Leaf, time.Now()); err != nil {
		return fmt.Errorf("the certificate in use %w", err)
	}
	return nil
}

func (f *certificateFiles) run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(context.Context) {
		changed, err := f.files.Reload(time.Now())
		if changed {
			f.log.Info("certificate reloaded", "expires", f.certificate.Current().Leaf.NotAfter)
		}
		f.tasks.record(taskCertificate, err)
	}, reloadInterval)
}
