package https

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/internal/tls/pki"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher"
)

// CAStorage says where irsad's own CA is kept. IAM trusts the CA by its thumbprint, so it must outlast every process.
type CAStorage struct {
	// Store holds the CA with its private key.
	Store store.Blob
	// Spare is this node's copy of Store, or nil.
	Spare store.Blob
	// Certificate, if not nil, gets the CA's certificate alone, for curl and --issuer-ca.
	Certificate store.Blob
	// IsShared is whether the CA is a whole fleet's, so that it says nothing about one member's ledger.
	IsShared bool
}

// An ownCA keeps its encoded form, from which a lost store is restored.
type ownCA struct {
	*pki.CA
	encoded    []byte
	thumbprint string
}

func (p *Publisher) parseCA(data []byte) (*ownCA, error) {
	if inUse := p.ca.Load(); inUse != nil && bytes.Equal(inUse.encoded, data) {
		return inUse, nil
	}
	ca, err := pki.ParseCA(data)
	if err != nil {
		return nil, err
	}
	return &ownCA{CA: ca, encoded: data, thumbprint: issuer.Thumbprint(ca.Certificate)}, nil
}

func (p *Publisher) newCA() (*ownCA, error) {
	data, err := pki.NewCA(time.Now())
	if err != nil {
		return nil, err
	}
	return p.parseCA(data)
}

func (p *Publisher) useCA(ca *ownCA) error {
	previous := p.ca.Swap(ca)
	if previous == ca && p.Certificate.Current() != nil {
		return nil
	}
	return p.renewOwnCertificate()
}

// renewOwnCertificate needs no store, so an outage of one cannot let the certificate expire.
func (p *Publisher) renewOwnCertificate() error {
	ca := p.ca.Load()
	if ca == nil || p.Handler == nil {
		return nil
	}
	return p.Certificate.Renew(ca.CA, time.Now(), p.Issuer.Hostname())
}

// SaveSpare implements publisher.Server. It saves only the CA that the ledger names.
func (p *Publisher) SaveSpare(ctx context.Context, l ledger.Ledger) error {
	ca := p.ca.Load()
	if ca == nil || p.CA == nil || ca.thumbprint != l.CA.Thumbprint {
		return nil
	}
	return store.Put(ctx, p.CA.Spare, ca.encoded)
}

// EnsureCA reads irsad's own CA, or creates it, for a server that has no ledger of its own because it answers for a fleet.
func (p *Publisher) EnsureCA(ctx context.Context) error {
	return plan.RetryConflicts(ctx, func() error {
		step, _ := p.read(ctx).planCA(ctx, publisher.Decision{})
		return plan.NewRecorder(nil).Do(ctx, step)
	})
}

// chooseCA lets the ledger choose among the stored CA, the CA in memory and the spare. It returns nil if none of them may be used.
// Its error is about the stored CA only.
func (s *site) chooseCA(ctx context.Context, l ledger.Ledger, tags ledger.ProviderTags, mayReplace bool) (*ownCA, ledger.CAChoice, error) {
	available := ledger.CAs{Tagged: tags.CA}
	var candidates []*ownCA
	stored, err := s.parseStoredCA()
	if stored != nil {
		available.Stored = stored.thumbprint
		candidates = append(candidates, stored)
	}
	spare, _ := s.server.parseCA(store.ReadOptional(ctx, s.server.CA.Spare).Data) // A damaged spare counts as missing.
	for _, ca := range []*ownCA{s.server.ca.Load(), spare} {
		if ca != nil {
			available.Copies = append(available.Copies, ca.thumbprint)
			candidates = append(candidates, ca)
		}
	}
	choice := l.ChooseCA(available, mayReplace)
	if i := slices.IndexFunc(candidates, func(ca *ownCA) bool { return ca.thumbprint == choice.Use }); i >= 0 {
		return candidates[i], choice, err
	}
	return nil, choice, err
}

func (s *site) parseStoredCA() (*ownCA, error) {
	if !s.storedCA.Exists {
		return nil, s.caErr
	}
	stored, err := s.server.parseCA(s.storedCA.Data)
	if err != nil {
		return nil, fmt.Errorf("the CA %s is damaged (%w); restore it, or delete it so that irsad can put a copy back or make a new one",
			s.server.CA.Store, err)
	}
	return stored, s.caErr
}

// Resume starts to use the ledger's CA. If that CA cannot be found, the server keeps its current CA.
func (s *site) Resume(ctx context.Context, l ledger.Ledger, tags ledger.ProviderTags) {
	if s.server.CA == nil {
		return
	}
	chosen, _, _ := s.chooseCA(ctx, l, tags, false) // The CA step reports what is wrong.
	if ca := cmp.Or(chosen, s.server.ca.Load()); ca != nil {
		err := s.server.useCA(ca)
		s.caErr = cmp.Or(s.caErr, err)
	}
}

// planCA returns the step that stores the CA, and the ledger's record of it. A CA is recorded only once it is stored.
func (s *site) planCA(ctx context.Context, decision publisher.Decision) (plan.Step, ledger.CA) {
	storage := s.server.CA
	record := decision.Next.CA
	step := plan.Step{Name: plan.StepCA, Detail: storage.Store.String(), ContinuesOnError: true, PreparesHost: true}
	ca, choice, err := s.chooseCA(ctx, decision.Next, decision.ProviderTags, decision.Adopt)
	isStored := ca != nil && bytes.Equal(ca.encoded, s.storedCA.Data)
	switch {
	case err != nil:
		step.Err = err
	case !isStored && !choice.MayStore:
		step.Err = cmp.Or(store.CheckUnchanged(ctx, storage.Store, s.storedCA), s.describeWrongCA(choice))
	case !isStored:
		step.Changes = []plan.Change{s.storeCA(ca, choice, decision.Records)}
	default:
		step.Err = s.server.useCA(ca)
	}
	if step.Err != nil || !isStored {
		return step, record
	}

	if decision.IsProven {
		record = decision.Next.WithCA(ca.thumbprint, choice.Wanted).CA
	}
	if storage.Certificate != nil && !bytes.Equal(s.storedCertificate.Data, ca.CertificatePEM()) {
		step.Changes = []plan.Change{{
			Action: plan.CreateOrUpdate(s.storedCertificate.Exists), Resource: "ca-certificate", Name: storage.Certificate.String(),
			Do: func(ctx context.Context) error {
				return storage.Certificate.Swap(ctx, s.storedCertificate, ca.CertificatePEM())
			},
		}}
	}
	return step, record
}

func (s *site) describeWrongCA(choice ledger.CAChoice) error {
	if s.storedCA.Exists {
		return fmt.Errorf("the CA %s is not the one that the provider trusts (%s); restore that one, "+
			"or have `irsad apply --adopt` put another in its place", s.server.CA.Store, choice.Wanted)
	}
	return fmt.Errorf("the CA %s is gone; restore it, or have `irsad apply --adopt` make a new one, with a new thumbprint", s.server.CA.Store)
}

// storeCA puts a copy of the CA back, or creates a new CA if ca is nil. records is nil for a server that has no ledger.
func (s *site) storeCA(ca *ownCA, choice ledger.CAChoice, records *state.Records) plan.Change {
	storage := s.server.CA
	change := plan.Change{Action: plan.CreateOrUpdate(s.storedCA.Exists), Resource: "ca", Name: storage.Store.String()}
	switch {
	case ca != nil:
		change.Details = []string{"+ this node's copy of the CA " + ca.thumbprint}
	case choice.Wanted != "":
		change.Details = []string{"+ a new CA", "- the CA " + choice.Wanted}
	}
	change.Do = func(ctx context.Context) (err error) {
		if ca == nil {
			ca, err = s.server.newCA()
		}
		if err != nil {
			return err
		}
		if err := storage.Store.Swap(ctx, s.storedCA, ca.encoded); err != nil {
			return err
		}
		// The CA is stored now, so each of the following is worth doing even if another fails.
		copyErr := store.Put(ctx, storage.Certificate, ca.CertificatePEM())
		var recordErr error
		if records != nil {
			record := func(l ledger.Ledger, _ time.Time) ledger.Ledger { return l.WithCA(ca.thumbprint, choice.Wanted) }
			recordErr = records.Edit(ctx, state.Always(record))
		}
		useErr := s.server.useCA(ca)
		return cmp.Or(copyErr, recordErr, useErr)
	}
	return change
}
