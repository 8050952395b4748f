package reconcile

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"github.com/irsad/irsad/internal/pki"
	"github.com/irsad/irsad/issuer"
)

// RenewCertificate keeps the leaf of irsad's own CA fresh. It needs no store,
// so an outage of one cannot let the leaf expire.
func (s *Server) RenewCertificate(now time.Time) error {
	if ca := s.ca.Load(); ca != nil && s.Handler != nil {
		return s.Certificate.Renew(ca, now, s.Issuer.Hostname())
	}
	return nil
}

// ownCA returns the certificate of irsad's own CA, or nil if none is in use yet.
func (p *pass) ownCA() *x509.Certificate {
	if server, ok := p.Host.(*Server); ok {
		if ca := server.ca.Load(); ca != nil {
			return ca.Certificate
		}
	}
	return nil
}

func (s *serverSite) readCA(ctx context.Context, p *pass) (err error) {
	if s.CACopy != nil {
		if s.caCopy, err = s.CACopy.Read(ctx); err != nil {
			return err
		}
	}
	if s.storedCA, err = s.CA.Read(ctx); s.storedCA.Exists {
		return s.useCA(ctx, p, s.storedCA.Data)
	}
	if spare := readSpare(ctx, s.spares().CA); spare.Exists && s.ca.Load() == nil {
		err = errors.Join(err, s.useCA(ctx, p, spare.Data))
	}
	if err == nil && s.ca.Load() != nil {
		return fmt.Errorf("the CA %s is gone; restore it, or have `irsad apply --adopt` make a new one, with a new thumbprint", s.CA)
	}
	return err
}

func (s *Server) useCA(ctx context.Context, p *pass, data []byte) error {
	ca, err := pki.ParseCA(data)
	if err != nil {
		return fmt.Errorf("the CA %s is damaged (%w); restore it, or delete it and have `irsad apply --adopt` make a new one, with a new thumbprint", s.CA, err)
	}
	s.ca.Store(ca)
	p.keepSpare(ctx, s.spares().CA, data)
	p.result.Thumbprint, p.result.CACertificate = issuer.Thumbprint(ca.Certificate), string(ca.CertificatePEM())
	return s.RenewCertificate(time.Now())
}

func (s *serverSite) caStep(p *pass) Step {
	if s.caErr != nil {
		return Step{Name: StepCA, err: s.caErr, isAside: true}
	}
	step := Step{Name: StepCA, Detail: s.CA.String()}
	if !s.storedCA.Exists {
		step.Changes = append(step.Changes, Change{
			Action: Create, Resource: "ca", Name: s.CA.String(),
			do: func(ctx context.Context) error {
				data, err := pki.NewCA(time.Now())
				if err != nil {
					return err
				}
				if err := s.CA.Swap(ctx, s.storedCA, data); err != nil {
					return err
				}
				return s.useCA(ctx, p, data)
			},
		})
	}
	if s.CACopy != nil && (!s.storedCA.Exists || !bytes.Equal(s.caCopy.Data, s.ca.Load().CertificatePEM())) {
		step.Changes = append(step.Changes, Change{
			Action: actionFor(s.caCopy.Exists), Resource: "ca-certificate", Name: s.CACopy.String(),
			do: func(ctx context.Context) error { return s.CACopy.Swap(ctx, s.caCopy, s.ca.Load().CertificatePEM()) },
		})
	}
	return step
}

// KeepCA reads irsad's own CA, or makes it, for a Server that has no passes of its own.
func (s *Server) KeepCA(ctx context.Context) error {
	p := New(Options{Issuer: s.Issuer}).newPass(carryOutChange, func(Step) {})
	return p.untilSettled(ctx, func() error {
		site := &serverSite{Server: s}
		site.caErr = site.readCA(ctx, p)
		return p.carryOut(ctx, site.caStep(p))
	})
}

// Join has s use the CA and the orders of the Server that answers for it.
func (s *Server) Join(front *Server) {
	s.ca.Store(front.ca.Load())
	s.ACME, s.Files = front.ACME, front.Files
}
