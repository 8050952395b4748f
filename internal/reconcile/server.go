package reconcile

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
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
	// Address is the one that the daemon listens on.
	Address string
	// Handler is nil in any process but the daemon.
	Handler     *https.Handler
	Certificate pki.Serving
	// CA holds irsad's own CA, key and all. It is nil if the user brings a certificate.
	CA store.Blob
	// CACopy, if not nil, gets the CA's certificate alone, for curl and --issuer-ca.
	CACopy store.Blob

	ca     atomic.Pointer[pki.CA]
	served atomic.Pointer[keys.Set]
}

// ErrServedElsewhere means that this process has another ledger or CA than one
// that serves the same issuer. STS would get other keys from each.
var ErrServedElsewhere = errors.New("servers of one issuer must share one ledger and CA")

func servedElsewhere(evidence string) error {
	return fmt.Errorf("%s, but %w; pass the --state-dir or --state that it has, and for several nodes --state secret://kube-system/irsad-state on each. If its state is lost for good, run `irsad apply --adopt` once",
		evidence, ErrServedElsewhere)
}

func isAnotherIrsad(fetchErr error) bool {
	untrusted, ok := errors.AsType[*issuer.UntrustedError](fetchErr)
	return ok && pki.LooksLikeIrsads(untrusted.Last) && errors.As(fetchErr, new(x509.UnknownAuthorityError))
}

// isRunning reports whether this process serves, or one beside it seems to.
func (s *Server) isRunning(ctx context.Context) bool {
	if s.Handler != nil {
		return true
	}
	conn, err := (&net.Dialer{Timeout: time.Second}).DialContext(ctx, "tcp", s.Address)
	return err == nil && conn.Close() == nil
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
		s.served.Store(&set)
	}
}

// LedgerEpoch changes when the ledger's keys do, or when it is lost.
func (r *Reconciler) LedgerEpoch(ctx context.Context) (string, error) {
	stored, err := r.readLedger(ctx)
	return stored.Epoch, err
}

type serverSite struct {
	*Server
	hosted           hostedKeys
	storedCA, caCopy store.Snapshot
	caErr            error
}

func (s *Server) read(ctx context.Context, p *pass) (site, bool) {
	site := &serverSite{Server: s, hosted: hostedKeys{where: s.Issuer.JWKSURL()}}
	if served := s.served.Load(); served != nil {
		site.hosted.exists, site.hosted.keys = true, *served
	}
	if s.CA != nil {
		site.caErr = site.readCA(ctx, p)
	}
	// A CA in memory goes on signing, so the keys need not wait for its store.
	if ca := s.ca.Load(); ca != nil {
		p.ownCA = ca.Certificate
	} else if site.caErr != nil {
		p.fail(StepCA, site.caErr)
		return nil, false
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

// follow serves a ledger before the sources are asked, as they may be slow or down.
func (s *serverSite) follow(ctx context.Context, p *pass, stored storedLedger) error {
	if stored.usable() && p.isBoundTo(stored.Ledger) {
		s.serve(stored.Ledger)
	}
	if stored.usable() || s.hosted.exists {
		return nil
	}
	return s.lookForOthers(ctx, p, stored)
}

// lookForOthers asks the issuer's URL before a first ledger is made, as another
// process may be serving from one that was lost, or that lies elsewhere.
func (s *serverSite) lookForOthers(ctx context.Context, p *pass, stored storedLedger) error {
	briefly, cancel := context.WithTimeout(ctx, 2*time.Second) // readiness waits for this
	defer cancel()
	found, err := s.Issuer.Fetch(briefly, p.trust())
	if err != nil && !isAnotherIrsad(err) {
		return nil
	}
	if again, err := p.readLedger(ctx); err != nil || again.snapshot.Exists != stored.snapshot.Exists {
		return cmp.Or(err, fmt.Errorf("%s was %w", p.Ledger, store.ErrConflict))
	}
	if err != nil && !p.Consent.AdoptDocuments {
		return servedElsewhere(s.Issuer.URL() + " answers under the CA of another irsad")
	}
	s.hosted.exists, s.hosted.keys = err == nil, found.Keys
	return nil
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
