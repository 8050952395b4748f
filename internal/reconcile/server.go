package reconcile

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/internal/tls/acme"
	"github.com/irsad/irsad/internal/tls/pki"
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
	// CA holds irsad's own CA, key and all. It is nil if the certificate has another source.
	CA store.Blob
	// CACopy, if not nil, gets the CA's certificate alone, for curl and --issuer-ca.
	CACopy store.Blob
	// ACME is nil unless the certificate comes from there.
	ACME *acme.Manager
	// Files is nil unless this process serves the certificate in --tls-cert.
	Files *pki.Files
	// PlainHTTP means that a proxy has the certificate.
	PlainHTTP bool

	ca atomic.Pointer[ownCA]
}

func (*Server) place() ledger.Place { return ledger.OnServer }

// succeed carries the served keys and the CA over a reload.
func (s *Server) succeed(former *Server) {
	s.Handler = former.Handler
	if ca := former.ca.Load(); ca != nil && s.CA != nil {
		s.ca.Store(ca)
		_ = s.RenewCertificate(time.Now()) // The daemon tries again, and logs a failure.
	}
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
	return s.Handler != nil && s.Handler.IsPublished() && s.CanAnswer()
}

// CanAnswer is IsReady but for the keys.
func (s *Server) CanAnswer() bool {
	return s.PlainHTTP || s.Certificate.Current() != nil || s.ACME != nil && s.ACME.IsReady()
}

// servingMemory orders the passes and FollowLedger in changing what is served.
type servingMemory struct {
	mu     sync.Mutex
	served keys.Set
}

// serve makes a daemon's answer whatever its memory has accepted.
func (r *Reconciler) serve() {
	server, serves := r.Host.(*Server)
	if !serves || server.Handler == nil {
		return
	}
	serving := &r.memory.serving
	serving.mu.Lock()
	defer serving.mu.Unlock()
	var servable *keys.Set
	r.memory.update(func(m *memory) {
		if !m.isDisowned {
			servable = m.servable
		}
	})
	switch {
	case servable == nil:
		server.Handler.Withdraw()
	case !server.Handler.IsPublished() || !servable.Equal(serving.served):
		server.Handler.Publish(*servable)
		serving.served = *servable
	}
}

// FollowLedger serves the stored keys at once, whatever a pass may be waiting for.
// The text that it returns changes when the keys or the CA do, or when the ledger is lost.
func (r *Reconciler) FollowLedger(ctx context.Context) (version string, err error) {
	stored, err := r.readLedger(ctx)
	var hasAsked bool
	r.memory.update(func(m *memory) { hasAsked = m.hasAskedProvider })
	switch {
	case isLaterFormat(err):
		r.followLaterFormat(stored)
	case !hasAsked: // The first pass decides what is served, as it asks the witnesses.
	case err == nil && stored.usable() && r.isBoundTo(stored.Ledger):
		r.accept(r.judge(stored, hostedKeys{}))
		_ = r.writeSpare(ctx) // The next pass warns of a failure.
	}
	return stored.Epoch + stored.CA.Thumbprint, err
}

// ServeLedger is for a Server whose passes are another Reconciler's. It reports whether there are keys to serve.
func (r *Reconciler) ServeLedger(ctx context.Context) bool {
	server, serves := r.Host.(*Server)
	if stored, err := r.readLedger(ctx); isLaterFormat(err) || err == nil && stored.usable() {
		r.memory.giveWay(stored.Ledger)
		r.recoverLedger(ctx, stored, hostedKeys{}, err)
	}
	return serves && server.Handler.IsPublished()
}

type serverSite struct {
	*Server
	storedCA, caCopy store.Snapshot
	// caErr is why the stored CA cannot be read.
	caErr error
	// isShared is whether the CA is a whole fleet's, and so says nothing about one member.
	isShared bool
}

// read takes the CA before the ledger, which is written first. A CA with no ledger then shows a loss.
func (s *Server) read(ctx context.Context, p *pass) (site, bool) {
	site := &serverSite{Server: s, isShared: p.Member != nil}
	site.readCA(ctx)
	return site, true
}

func (s *serverSite) jwks() hostedKeys {
	return hostedKeys{where: s.Issuer.JWKSURL(), hasTrace: s.storedCA.Exists && !s.isShared}
}

func (*serverSite) locate(context.Context, *pass, storedLedger) error { return nil }
func (*serverSite) confirmUnclaimed(context.Context) error            { return nil }

func (s *serverSite) warnOfServingSpare(p *pass, found recovered, readErr error) {
	if s.Handler != nil && s.Handler.IsPublished() && readErr != nil && !isLaterFormat(readErr) && !found.witnesses.IsRunning {
		p.warn(ServingSpare, fmt.Sprintf("serving this node's copy of the ledger until %s can be read", p.Ledger))
	}
}

func (s *serverSite) steps(ctx context.Context, p *pass, d *decision) (before, after []Step) {
	documents := Step{Name: StepDocuments, Detail: countKeys(d.published) + " at " + s.Issuer.JWKSURL()}
	if d.isFirst || d.stored.Epoch != d.next.Epoch {
		was, _ := d.stored.Published() // It was checked when it was read.
		documents.Changes = []Change{{
			Action: actionFor(d.stored.usable()), Resource: "document", Name: s.Issuer.JWKSURL(), Details: describeSetChange(was, d.published),
			do: func(context.Context) error { p.serve(); return nil },
		}}
	}
	after = []Step{documents}
	if s.CA != nil && p.amendment == nil && (d.proof.Holds() || s.storedCA.Exists) {
		after = append(after, s.caStep(ctx, p, d))
	}
	// A failed step would hold up a first ledger, without which nothing is ordered again.
	if (s.ACME != nil || s.Files != nil) && p.amendment == nil && !d.isFirst {
		after = append(after, s.certificateStep(ctx))
	}
	return nil, after
}
