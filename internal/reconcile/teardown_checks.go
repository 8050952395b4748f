package reconcile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/shell"
	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
	"github.com/irsad/irsad/publisher"
)

// checkMayBegin finds the issuer and its ledger, and refuses a teardown that would destroy what is not the caller's. It writes nothing.
func (t *teardown) checkMayBegin(ctx context.Context) error {
	if err := t.Registrar.BeginTeardown(ctx, t.recorder); err != nil {
		return err
	}
	if err := t.Publisher.BeginTeardown(ctx, t.recorder, t.TeardownOptions); err != nil {
		return err
	}
	stored, err := t.readLedger(ctx)
	if err != nil || t.location().IsUnnamed {
		return err
	}
	// The host or IAM may not answer. That is no reason to refuse here: the step that needs them reports the failure.
	hosted, hostErr := t.readHost(ctx)
	_ = t.Keeper.AskProvider(ctx, stored.Known)

	found := t.Keeper.Judge(stored, hosted)
	if found.ID != "" && !t.hasLedgerFailed() && (stored.IsUsable() || !hosted.IsNameFree) {
		t.records.Ledger = found.Ledger
		t.records.Now = stored.Snapshot.Now
		t.Keeper.Memory.Remember(found.Ledger) // The provider's tags may be the last record of a revocation, and are about to go.
	}
	if err := t.checkOwner(ctx, hosted); err != nil {
		return err
	}
	if !t.DeleteBucket {
		return nil
	}
	if err := t.Publisher.CheckRemovable(ctx, t.location()); err != nil {
		return err
	}
	// Only the latest ledger names every provider that leads to the name which is to be freed.
	switch {
	case t.records.HasLedger() && !found.IsServable():
		return fmt.Errorf("the ledger %s is not the latest, so it may not name every provider; "+
			"restore the latest, or see what `irsad plan` says of --adopt, or leave out --delete-bucket", t.records)
	case t.records.HasLedger():
		return nil
	case hosted.Exists:
		return fmt.Errorf("%s exists, but there is no ledger at %s to say which accounts trust it; "+
			"pass the --state that it was written with, or leave out --delete-bucket", hosted.Where, t.records)
	}
	return hostErr
}

// readLedger also finds the issuer, where the settings leave that to the ledger. A ledger that is out of reach fails only its step.
func (t *teardown) readLedger(ctx context.Context) (state.Stored, error) {
	if t.Storage.Ledger == nil {
		return state.Stored{}, nil
	}
	stored, readErr := t.Keeper.Read(ctx)
	err := errors.Join(readErr, stored.Damage)
	switch {
	case err == nil:
		t.hasStoredLedger = stored.IsUsable()
		return stored, t.locateByLedger(ctx, stored)
	case t.location().IsUnnamed || errors.Is(err, ledger.ErrLaterFormat):
		return stored, err
	case t.Keeper.HoldsKeys || plan.IsTransient(err):
		t.recorder.Fail(plan.StepLedger, fmt.Errorf("%w. Without the ledger, any documents stay, further accounts are unknown, "+
			"and a running irsad would make the provider again", err))
	}
	return state.Stored{}, nil
}

// locateByLedger differs from a pass in that the ledger's JWKS path overrules the settings', as that is the document to empty.
func (t *teardown) locateByLedger(ctx context.Context, stored state.Stored) error {
	if _, err := t.locate(ctx, stored, nil); err != nil {
		return err
	}
	switch {
	case !stored.IsKnown():
		return nil
	case stored.Known.Issuer != t.Issuer().URL():
		return fmt.Errorf("the ledger %s is that of the issuer %q; pass that as --issuer-url if it is the one to destroy",
			t.records, stored.Known.Issuer)
	case !t.Keeper.HoldsKeys:
		return nil
	}
	recorded, err := issuer.New(stored.Known.Issuer, stored.Known.JWKSPath)
	if err == nil {
		t.Memory.location.Store(&publisher.Location{Issuer: recorded})
	}
	return err
}

func (t *teardown) readHost(ctx context.Context) (state.HostedKeys, error) {
	site, err := t.Publisher.Read(ctx, plan.NewDryRun(), t.location())
	if err != nil {
		return state.HostedKeys{}, err
	}
	site.Resume(ctx, ledger.Ledger{}, t.Keeper.Memory.ProviderTags())
	return site.Hosted(), nil
}

// checkOwner needs no proof, as the cluster is often gone. It fails on evidence of another owner, or of another place.
func (t *teardown) checkOwner(ctx context.Context, hosted state.HostedKeys) error {
	t.view = t.sources.Look(ctx)
	_, err := t.authorize(ctx, ledger.ToDestroy, t.records.Ledger, t.hostingEvidence(ctx, hosted))

	// An old place that has a ledger of its own can be emptied without harm to the new one.
	isSeparate := t.Keeper.HoldsKeys && !t.records.Ledger.HasMovedFrom(t.Publisher.Facts().Place) && !t.DeleteBucket
	switch {
	case errors.Is(err, ledger.ErrOtherCluster):
		return fmt.Errorf("%w. Nothing was removed; check --context and --key. To destroy it all the same, "+
			"add --no-cluster and leave out --key and --distro, or run `irsad apply --take-over` first", err)
	case !errors.Is(err, ledger.ErrMoved):
		return err
	case t.Keeper.HoldsKeys && !t.records.HasLedger():
		return fmt.Errorf("%w, as far as irsad can tell without the ledger %s. Nothing was removed; use settings and credentials that lead to "+
			"the ledger, or remove only the providers with `irsad destroy --bucket '' --issuer-url %s`",
			err, t.records, shell.Quote(t.Issuer().URL()))
	case isSeparate && t.Force:
		t.movedReason = err
		return nil
	case isSeparate:
		return fmt.Errorf("%w. Nothing was removed; pass --force to empty only this old place, "+
			"or destroy the issuer with the new place's settings", err)
	}
	return fmt.Errorf("%w. Nothing was removed; destroy the issuer with the new place's settings, or clear this old place by hand", err)
}

// hostingEvidence looks at the issuer URL without verifying its certificate, as a second cluster does not have the issuer's CA.
// That is safe because the answer can only lead to a refusal.
func (t *teardown) hostingEvidence(ctx context.Context, hosted state.HostedKeys) ledger.HostingEvidence {
	evidence := ledger.HostingEvidence{Place: t.Publisher.Facts().Place, Provider: t.Keeper.Memory.ProviderTags()}
	if !t.Keeper.HoldsKeys { // Only the discovery document says where someone else's JWKS is.
		if public, err := t.Client().Fetch(ctx, t.Issuer()); err == nil {
			evidence.PublicKeys = public.Keys
			return evidence
		}
	}
	answer, err := t.Web.Internet.Get(ctx, t.Issuer().JWKSURL())
	evidence.IsUnreachable = err != nil
	if err != nil || answer.Status != http.StatusOK {
		return evidence
	}
	evidence.PublicKeys, _ = keys.ParseJWKS(answer.Body) // Anything that is no JWKS gives STS no key.
	evidence.IsServedFromOtherPlace = evidence.PublicKeys.Len() > 0 && t.isFromOtherHosting(answer, evidence.PublicKeys, hosted)
	return evidence
}

// isFromOtherHosting reports whether the JWKS at the issuer URL comes from somewhere else than the place that is to be taken down.
func (t *teardown) isFromOtherHosting(answer issuer.Answer, public keys.Set, hosted state.HostedKeys) bool {
	l := t.records.Ledger
	switch {
	case hosted.IsStored: // Once a teardown has begun, a cache may still have the JWKS from before it.
		return !bytes.Equal(answer.Body, hosted.Data) && (!l.IsInTeardown() || !l.Seals(answer.Body))
	case t.Keeper.HoldsKeys && !t.records.HasLedger():
		return t.Keeper.Memory.ProviderTags().Ledger != ""
	case !t.Keeper.IsServed:
		return false
	}
	if sent := answer.Certificates; t.Publisher.Facts().UsesOwnCA && l.CA.Thumbprint != "" && len(sent) > 0 {
		ca := issuer.Thumbprint(sent[len(sent)-1])
		if ca != l.CA.Thumbprint && !slices.Contains(l.CA.Retired, ca) {
			return true
		}
	}
	return !bytes.Equal(answer.Body, issuer.JWKS(public)) || !slices.ContainsFunc(public.Keys(), l.Knows)
}
