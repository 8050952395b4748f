package reconcile

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/tls/pki"
	"github.com/irsad/irsad/issuer"
)

// An ownCA is irsad's own, with the bytes from which a lost store is mended.
type ownCA struct {
	*pki.CA
	encoded    []byte
	thumbprint string
}

// RenewCertificate keeps the leaf of irsad's own CA fresh. It needs no store,
// so an outage of one cannot let the leaf expire.
func (s *Server) RenewCertificate(now time.Time) error {
	if ca := s.ca.Load(); ca != nil && s.Handler != nil {
		return s.Certificate.Renew(ca.CA, now, s.Issuer.Hostname())
	}
	return nil
}

// servingCA returns nil if none of irsad's own is in use yet.
func (r *Reconciler) servingCA() *ownCA {
	if server, serves := r.Host.(*Server); serves {
		return server.ca.Load()
	}
	return nil
}

// ownCA returns the certificate of servingCA, or nil.
func (r *Reconciler) ownCA() *x509.Certificate {
	if ca := r.servingCA(); ca != nil {
		return ca.Certificate
	}
	return nil
}

func (s *serverSite) readCA(ctx context.Context) {
	if s.CA == nil {
		return
	}
	s.storedCA, s.caErr = s.CA.Read(ctx)
	if s.CACopy != nil && s.caErr == nil {
		s.caCopy, s.caErr = s.CACopy.Read(ctx)
	}
}

func (s *Server) parseCA(data []byte) (*ownCA, error) {
	if inUse := s.ca.Load(); inUse != nil && bytes.Equal(inUse.encoded, data) {
		return inUse, nil
	}
	ca, err := pki.ParseCA(data)
	if err != nil {
		return nil, err
	}
	return &ownCA{CA: ca, encoded: data, thumbprint: issuer.Thumbprint(ca.Certificate)}, nil
}

// chooseCA offers the ledger every CA at hand. It returns nil if none will do. Its error is that of the stored one.
func (s *serverSite) chooseCA(ctx context.Context, p *pass, l ledger.Ledger, mayReplace bool) (*ownCA, ledger.CAChoice, error) {
	at := ledger.CAs{Tagged: p.memory.witnesses().Provider.CA}
	var candidates []*ownCA
	err := s.caErr
	if s.storedCA.Exists {
		if stored, damage := s.parseCA(s.storedCA.Data); damage != nil {
			err = fmt.Errorf("the CA %s is damaged (%w); restore it, or delete it so that irsad can put a copy back or make a new one", s.CA, damage)
		} else {
			at.Stored, candidates = stored.thumbprint, append(candidates, stored)
		}
	}
	var spare *ownCA
	if snapshot := readIfAny(ctx, p.Spare.CA); snapshot.Exists {
		spare, _ = s.parseCA(snapshot.Data) // One that cannot be read is none.
	}
	for _, ca := range []*ownCA{s.ca.Load(), spare} {
		if ca != nil {
			at.Copies, candidates = append(at.Copies, ca.thumbprint), append(candidates, ca)
		}
	}
	choice := l.ChooseCA(at, mayReplace)
	if i := slices.IndexFunc(candidates, func(ca *ownCA) bool { return ca.thumbprint == choice.Use }); i >= 0 {
		return candidates[i], choice, err
	}
	return nil, choice, err
}

// takeUpCA lets a server answer before the sources are asked. If no CA at hand will do, it keeps the one that it has.
func (s *serverSite) takeUpCA(ctx context.Context, p *pass, l ledger.Ledger) {
	if s.CA == nil {
		return
	}
	ca, _, _ := s.chooseCA(ctx, p, l, false) // The CA step reports what is wrong.
	if ca = cmp.Or(ca, s.ca.Load()); ca != nil {
		s.caErr = cmp.Or(s.caErr, s.useCA(p, ca))
	}
}

func (s *Server) useCA(p *pass, ca *ownCA) error {
	p.result.Thumbprint, p.result.CACertificate = ca.thumbprint, string(ca.CertificatePEM())
	if s.ca.Swap(ca) == ca && s.Certificate.Current() != nil {
		return nil
	}
	return s.RenewCertificate(time.Now())
}

// caStep comes after the ledger is written, and records a CA only once that is stored.
func (s *serverSite) caStep(ctx context.Context, p *pass, d *decision) Step {
	mayReplace := p.Consent.AdoptDocuments || p.mayReplaceCA
	ca, choice, err := s.chooseCA(ctx, p, d.next, mayReplace)
	isStored := ca != nil && bytes.Equal(ca.encoded, s.storedCA.Data)
	if err == nil && !isStored && !choice.MayStore {
		err = cmp.Or(unchanged(ctx, s.CA, s.storedCA), s.describeWrongCA(choice))
	}
	if err == nil && isStored {
		err = s.useCA(p, ca)
	}
	if err != nil {
		return Step{Name: StepCA, err: err, isAside: true}
	}
	if isStored && d.proof.Holds() {
		d.next = d.next.WithCA(ca.thumbprint, choice.Wanted)
	}

	step := Step{Name: StepCA, Detail: s.CA.String(), isAside: true}
	if !isStored {
		step.Changes = append(step.Changes, s.storeCA(p, ca, choice))
	} else if s.CACopy != nil && !bytes.Equal(s.caCopy.Data, ca.CertificatePEM()) {
		step.Changes = append(step.Changes, Change{
			Action: actionFor(s.caCopy.Exists), Resource: "ca-certificate", Name: s.CACopy.String(),
			do: func(ctx context.Context) error { return s.CACopy.Swap(ctx, s.caCopy, ca.CertificatePEM()) },
		})
	}
	return step
}

func (s *serverSite) describeWrongCA(choice ledger.CAChoice) error {
	if s.storedCA.Exists {
		return fmt.Errorf("the CA %s is not the one that the provider trusts (%s); restore that one, "+
			"or have `irsad apply --adopt` put another in its place", s.CA, choice.Wanted)
	}
	return fmt.Errorf("the CA %s is gone; restore it, or have `irsad apply --adopt` make a new one, with a new thumbprint", s.CA)
}

// storeCA puts a copy back, or with nil makes a new one.
func (s *serverSite) storeCA(p *pass, ca *ownCA, choice ledger.CAChoice) Change {
	change := Change{Action: actionFor(s.storedCA.Exists), Resource: "ca", Name: s.CA.String()}
	switch {
	case ca != nil:
		change.Details = []string{"+ this node's copy of the CA " + ca.thumbprint}
	case choice.Wanted != "":
		change.Details = []string{"+ a new CA", "- the CA " + choice.Wanted}
	}
	change.do = func(ctx context.Context) (err error) {
		if ca == nil {
			if ca, err = s.newCA(); err != nil {
				return err
			}
		}
		if err := s.CA.Swap(ctx, s.storedCA, ca.encoded); err != nil {
			return err
		}
		record := func(l ledger.Ledger, _ time.Time) (ledger.Ledger, error) {
			return l.WithCA(ca.thumbprint, choice.Wanted), nil
		}
		return cmp.Or(keepCopy(ctx, s.CACopy, ca.CertificatePEM()), p.edit(ctx, record), s.useCA(p, ca))
	}
	return change
}

func (s *Server) newCA() (*ownCA, error) {
	data, err := pki.NewCA(time.Now())
	if err != nil {
		return nil, err
	}
	return s.parseCA(data)
}

// KeepCA reads irsad's own CA, or makes it, for a Server that has no passes of its own.
func (s *Server) KeepCA(ctx context.Context) error {
	p := New(Options{Issuer: s.Issuer}).newPass(carryOutChange, func(Step) {})
	return p.untilSettled(ctx, func() error {
		site := &serverSite{Server: s}
		site.readCA(ctx)
		return p.carryOut(ctx, site.caStep(ctx, p, &decision{}))
	})
}

// Join has s use the CA and the orders of the Server that answers for it.
func (s *Server) Join(front *Server) {
	s.ca.Store(front.ca.Load())
	s.ACME, s.Files = front.ACME, front.Files
}
