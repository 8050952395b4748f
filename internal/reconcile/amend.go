package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/readback"
	"github.com/irsad/irsad/internal/source"
	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/internal/trust"
	"github.com/irsad/irsad/keys"
)

// An Amendment is a person's change to the published keys. The packages rotation and revocation are built on it.
type Amendment struct {
	// Change is applied after what the sources show, and again from the start after a conflict.
	Change func(context.Context, Draft) (ledger.Ledger, error)
	// IsRevocation needs no proof of the cluster, and asks no source, so that none can hold it up.
	// It also purges caches even if nothing was written, and records the revocation in the provider's tags.
	IsRevocation bool
	// RevokedKey is the key that is being revoked. It is zero if only its ID is known.
	RevokedKey keys.Key
}

// A Draft is the next version of the ledger, with what it was made from.
type Draft struct {
	Ledger ledger.Ledger
	// Now is the time by the store's clock.
	Now  time.Time
	View source.View
	// IsProven is whether the sources have been shown to be the issuer's cluster.
	IsProven  bool
	Retention ledger.Retention
}

// Amended is the outcome of Amend.
type Amended struct {
	plan.Report
	Ledger    ledger.Ledger
	View      source.View
	Retention ledger.Retention
	ReadBack  readback.Result
	// Providers lists every provider that may trust the issuer.
	Providers func(context.Context) []trust.Provider
}

// Amend makes a pass as far as the read-back, with one more change to the ledger. It sets up and repairs nothing but the documents.
// It returns an error if the change might not have been published. A failed read-back appears only in the report.
func (r *Reconciler) Amend(ctx context.Context, amendment Amendment) (Amended, error) {
	recorder := plan.NewRecorder(nil)
	if r.PreviewsAmendments {
		recorder = plan.NewDryRun()
	}
	p := r.newPass(recorder)
	defer p.commit()
	p.amendment = &amendment
	if amendment.IsRevocation && !p.consent.AdoptDocuments {
		p.sources = source.Sources{}
	}
	published, err := p.publish(ctx)
	if err != nil {
		return Amended{}, cmp.Or(p.recorder.Err(), err)
	}
	if amendment.IsRevocation {
		p.Registrar.Tag(ctx, p.recorder, p.trustRequest(readback.Result{}))
	}
	readBack := p.readBack(ctx, published)
	providers := func(ctx context.Context) []trust.Provider {
		return p.Registrar.Providers(ctx, p.recorder, p.Issuer(), p.records.Ledger)
	}
	return Amended{
		Report: p.recorder.Report(), Ledger: p.records.Ledger, View: p.view, Retention: p.retention, ReadBack: readBack, Providers: providers,
	}, nil
}

func (p *pass) isRevocation() bool { return p.amendment != nil && p.amendment.IsRevocation }

// RequireLedger reads the ledger, and refuses settings under which an amendment would create a new issuer.
func (r *Reconciler) RequireLedger(ctx context.Context) (state.Stored, error) {
	if !r.Keeper.HoldsKeys {
		return state.Stored{}, errors.New("these settings host no documents, so there is no ledger to change; " +
			"pass the daemon's settings, with --bucket, --listen or --web-root, or change the JWKS where it is hosted")
	}
	stored, err := r.Keeper.Read(ctx)
	if err != nil {
		return stored, err
	}
	if stored.IsKnown() {
		_, _ = r.newPass(plan.NewDryRun()).locate(ctx, stored, nil) // The amendment's own pass reports a failure.
	}
	switch {
	case r.Consent.AdoptDocuments, stored.IsKnown() && stored.Damage == nil:
		return stored, nil
	case stored.Damage != nil:
		return stored, fmt.Errorf("%w; restore it, or see what `irsad plan` says of --adopt", stored.Damage)
	}
	return stored, fmt.Errorf("there is no ledger at %s; pass the daemon's settings, --state and --state-dir included, "+
		"or run `irsad apply` first", r.Storage.Ledger)
}
