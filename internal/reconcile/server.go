package reconcile

import (
	"bytes"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/pki"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
	"github.com/irsad/irsad/publisher/https"
)

// A Server is the Host for documents that irsad serves itself. They are made
// from the ledger, so a command other than the daemon changes them by changing that.
type Server struct {
	Issuer issuer.Issuer
	// Handler is nil in any process but the daemon.
	Handler     *https.Handler
	Certificate pki.Serving
	// CA holds irsad's own CA, key and all. It is nil if the user brings a certificate.
	CA store.Blob
	// CACopy, if not nil, gets the CA's certificate alone, for curl and --issuer-ca.
	CACopy store.Blob

	ca     atomic.Pointer[pki.CA]
	served atomic.Pointer[servedKeys]
}

type servedKeys struct {
	epoch string
	keys  keys.Set
}

// IsReady reports whether a request would get the keys.
func (s *Server) IsReady() bool { return s.served.Load() != nil && s.Certificate.Current() != nil }

// RenewCertificate keeps the leaf of irsad's own CA fresh. It needs no store,
// so an outage of one cannot let the leaf expire.
func (s *Server) RenewCertificate(now time.Time) error {
	if ca := s.ca.Load(); ca != nil && s.Handler != nil {
		return s.Certificate.Renew(ca, s.Issuer.Hostname(), now)
	}
	return nil
}

func (s *Server) serve(l ledger.Ledger) {
	if set, err := l.Published(); err == nil && s.Handler != nil {
		s.Handler.Publish(set)
		s.served.Store(&servedKeys{epoch: l.Epoch, keys: set})
	}
}

// LedgerMoved reports whether another process has changed the keys that this one serves.
func (r *Reconciler) LedgerMoved(ctx context.Context) bool {
	server, ok := r.Host.(*Server)
	if !ok {
		return false
	}
	stored, err := r.readLedger(ctx)
	served := server.served.Load()
	return err == nil && stored.usable() && r.isBoundTo(stored.Ledger) && served != nil && served.epoch != stored.Epoch
}

type serverSite struct {
	*Server
	hosted           hostedKeys
	storedCA, caCopy store.Snapshot
}

func (s *Server) read(ctx context.Context, p *pass) (site, bool) {
	site := &serverSite{Server: s, hosted: hostedKeys{where: s.Issuer.JWKSURL()}}
	if served := s.served.Load(); served != nil {
		site.hosted.exists, site.hosted.keys = true, served.keys
	}
	if s.CA != nil {
		if err := site.readCA(ctx, p); err != nil {
			p.fail(StepCA, err)
			return nil, false
		}
	}
	return site, true
}

func (s *serverSite) readCA(ctx context.Context, p *pass) (err error) {
	if s.CACopy != nil {
		if s.caCopy, err = s.CACopy.Read(ctx); err != nil {
			return err
		}
	}
	if s.storedCA, err = s.CA.Read(ctx); err != nil {
		return err
	}
	if s.storedCA.Exists {
		return s.useCA(p, s.storedCA.Data)
	}
	if s.ca.Load() != nil {
		return fmt.Errorf("the CA %s is gone; restore it, or restart irsad to make a new one, with a new thumbprint", s.CA)
	}
	return nil
}

func (s *Server) useCA(p *pass, data []byte) error {
	ca, err := pki.ParseCA(data)
	if err != nil {
		return fmt.Errorf("the CA %s is damaged (%w); restore it, or delete it to have a new one made, with a new thumbprint", s.CA, err)
	}
	s.ca.Store(ca)
	p.ownCA = ca.Certificate
	p.result.Thumbprint, p.result.CACertificate = issuer.Thumbprint(ca.Certificate), string(ca.CertificatePEM())
	return s.RenewCertificate(time.Now())
}

func (s *serverSite) jwks() hostedKeys { return s.hosted }

// follow serves a ledger before the sources are asked, as they may be slow or
// down. With no ledger, a process that does not serve asks the one that might.
func (s *serverSite) follow(ctx context.Context, p *pass, stored storedLedger) {
	switch {
	case stored.usable() && p.isBoundTo(stored.Ledger):
		s.serve(stored.Ledger)
	case !stored.usable() && s.Handler == nil:
		if found, err := s.Issuer.Fetch(ctx, p.trust()); err == nil {
			s.hosted.exists, s.hosted.keys = true, found.Keys
		}
	}
}

func (s *serverSite) confirmUnclaimed(context.Context) error { return nil }

func (s *serverSite) steps(_ context.Context, p *pass, d decision) (before, after []Step) {
	if s.CA != nil {
		before = []Step{s.caStep(p)}
	}
	documents := Step{Name: StepDocuments, Detail: countKeys(d.published) + " at " + s.Issuer.JWKSURL()}
	if d.isFirst || d.stored.Epoch != d.next.Epoch {
		was, _ := d.stored.Published() // checked when it was read
		documents.Changes = []Change{{
			Action: actionFor(d.stored.usable()), Resource: "document", Name: s.Issuer.JWKSURL(), Details: describeSetChange(was, d.published),
			do: func(context.Context) error { s.serve(d.next); return nil },
		}}
	}
	return before, []Step{documents}
}

func (s *serverSite) caStep(p *pass) Step {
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
				return s.useCA(p, data)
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
