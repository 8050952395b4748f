package reconcile

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/irsad/irsad/internal/acme"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/pki"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/issuer"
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
	// CA holds irsad's own CA, key and all. It is nil if the certificate has another source.
	CA store.Blob
	// CACopy, if not nil, gets the CA's certificate alone, for curl and --issuer-ca.
	CACopy store.Blob
	Spare  Spare
	// ACME is nil unless the certificate comes from there.
	ACME *acme.Manager
	// Files is nil unless this process serves the certificate in --tls-cert.
	Files *pki.Files
	// PlainHTTP means that a proxy has the certificate.
	PlainHTTP bool

	ca atomic.Pointer[pki.CA]
	// mu orders the passes and FollowLedger in changing served.
	mu     sync.Mutex
	served atomic.Pointer[ledger.Ledger]
}

// isRunning reports whether this process serves, or one beside it seems to.
func (s *Server) isRunning(ctx context.Context) bool {
	if s.awaitsCertificate(ctx) {
		return false
	}
	if s.Handler != nil {
		return true
	}
	conn, err := (&net.Dialer{Timeout: time.Second}).DialContext(ctx, "tcp", s.Address)
	return err == nil && conn.Close() == nil
}

// IsReady reports whether a request would get the keys, or will once a CA has validated this server.
func (s *Server) IsReady() bool {
	return s.served.Load() != nil && s.CanAnswer()
}

// CanAnswer is IsReady but for the keys.
func (s *Server) CanAnswer() bool {
	return s.PlainHTTP || s.Certificate.Current() != nil || s.ACME != nil && s.ACME.IsReady()
}

// serve never goes back to an earlier set, as a slow pass would after a revocation.
func (s *Server) serve(l ledger.Ledger) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if served := s.served.Load(); served != nil && served.ID == l.ID && served.Serial > l.Serial {
		return
	}
	if set, err := l.Published(); err == nil && s.Handler != nil {
		s.Handler.Publish(set)
		s.served.Store(&l)
	}
}

// FollowLedger serves the stored keys at once, whatever a pass may be waiting for.
// The epoch that it returns changes when they do, or when the ledger is lost.
func (r *Reconciler) FollowLedger(ctx context.Context) (epoch string, err error) {
	stored, err := r.readLedger(ctx)
	if server, ok := r.Host.(*Server); ok && err == nil && stored.usable() && r.isBoundTo(stored.Ledger) {
		if served := server.served.Load(); served != nil && served.Epoch != stored.known.Epoch {
			server.serve(stored.known)
		}
	}
	return stored.Epoch, err
}

// ServeLedger is for a Server whose passes are another Reconciler's. It reports whether there are keys to serve.
func (r *Reconciler) ServeLedger(ctx context.Context) bool {
	server, ok := r.Host.(*Server)
	if stored, err := r.readLedger(ctx); ok && err == nil && stored.usable() && r.isBoundTo(stored.Ledger) {
		server.serve(stored.known)
	}
	return ok && server.served.Load() != nil
}

func (s *Server) servedKeys() hostedKeys {
	hosted := hostedKeys{where: s.Issuer.JWKSURL()}
	if served := s.served.Load(); served != nil {
		hosted.exists = true
		hosted.keys, _ = served.Published() // checked when it was served
	}
	return hosted
}

type serverSite struct {
	*Server
	hosted           hostedKeys
	storedCA, caCopy store.Snapshot
	caErr            error
}

func (s *Server) read(ctx context.Context, p *pass) (site, bool) {
	site := &serverSite{Server: s, hosted: s.servedKeys()}
	if s.CA != nil {
		site.caErr = site.readCA(ctx, p)
	}
	// A CA in memory goes on signing, so the keys need not wait for its store.
	if site.caErr != nil && s.ca.Load() == nil {
		p.fail(StepCA, site.caErr)
		return nil, false
	}
	return site, true
}

func (s *serverSite) jwks() hostedKeys { return s.hosted }

// follow serves a ledger before the sources are asked, as they may be slow or down.
func (s *serverSite) follow(ctx context.Context, p *pass, stored storedLedger, readErr error) error {
	if stored.usable() && p.isBoundTo(stored.Ledger) {
		s.serve(stored.known)
		if stored.known.Equal(stored.Ledger) {
			p.keepSpare(ctx, s.spares().Ledger, stored.snapshot.Data)
		}
	}
	if !stored.usable() && !s.hosted.exists {
		s.serveSpareLedger(ctx, p)
	}
	if readErr != nil || stored.usable() || s.hosted.exists {
		return readErr
	}
	return s.lookForOthers(ctx, p, stored)
}

func (s *serverSite) confirmUnclaimed(context.Context) error { return nil }

func (s *serverSite) steps(ctx context.Context, p *pass, d *decision) (before, after []Step) {
	if s.CA != nil && p.amendment == nil {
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
	after = []Step{documents}
	// A failed step would hold up a first ledger, without which nothing is ordered again.
	if (s.ACME != nil || s.Files != nil) && p.amendment == nil && !d.isFirst {
		after = append(after, s.certificateStep(ctx))
	}
	return before, after
}
