package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
)

type pass struct {
	*Reconciler
	execute  func(context.Context, Change) (Status, error)
	progress func(Step)
	result   Result
	shown    []StepName

	// amendment is nil unless a person is changing the ledger.
	amendment amendment
	// revoking is the key that the amendment revokes, if that is known.
	isRevoking bool
	revoking   keys.Key
	// hasRevived is whether this pass has spent the consent to undo a teardown.
	hasRevived bool
	// mayReplaceCA is whether it has spent the consent to adopt, which also covers the CA step after it.
	mayReplaceCA bool
	// overruled is the provider's record, if a person has confirmed a ledger that lacks part of it.
	overruled string
	// hasNewKeys is whether it has changed the published or the revoked keys.
	hasNewKeys bool
	// isContradicted is whether the provider's tags have shown the ledger to be old.
	isContradicted bool
	// audiences and retention are the issuer's, which may differ from this process's settings.
	audiences []string
	retention ledger.Retention

	// What earlier steps leave for later ones.
	view   view
	ledger ledger.Ledger
	// storeTime is when ledger was read, by its store's clock.
	storeTime time.Time
	// public is what the issuer URL last answered, or nil with fetchErr.
	public   *issuer.Published
	fetchErr error
	chains   []issuer.Chain
	// policyShowsLedger is nil unless the access step has read the bucket's policy.
	policyShowsLedger *bool
}

func (r *Reconciler) newPass(execute func(context.Context, Change) (Status, error), progress func(Step)) *pass {
	return &pass{Reconciler: r, execute: execute, progress: progress, audiences: r.Audiences, retention: r.Retention, result: Result{
		IssuerURL: r.issuer().URL(), JWKSURL: r.issuer().JWKSURL(), Audiences: r.Audiences,
		Keys: []KeyStatus{}, Warnings: []Warning{},
	}}
}

func (r *Reconciler) run(ctx context.Context, execute func(context.Context, Change) (Status, error), progress func(Step)) Result {
	p := r.newPass(execute, progress)
	adopts := r.Consent.AdoptDocuments
	r.AWS.Refresh(ctx)
	p.converge(ctx)
	if p.isContradicted {
		// The memory has the provider's word by now, so a second attempt goes on from a mended ledger, or stops.
		made := slices.DeleteFunc(p.result.Steps, func(s Step) bool { return s.Status != Changed })
		p = r.newPass(execute, progress)
		p.result.Steps = made
		p.converge(ctx)
	}
	if p.Probes && !p.isUnassigned() {
		p.proveFromOutside(ctx)
	}
	p.checkBuckets(ctx)
	if adopts && p.ledger.Hosting.Adopted {
		p.result.Settings = p.adoptedSettings()
	}
	p.warnOfRepeatedRepairs()
	p.conclude()
	if p.isUnassigned() {
		p.result.IssuerURL, p.result.JWKSURL, p.result.ProviderARN = "", "", ""
	}
	return p.result
}

func (p *pass) converge(ctx context.Context) {
	if !p.publish(ctx) {
		p.ListenToProvider(ctx)
		return
	}
	p.refreshCache(ctx)
	p.readBack(ctx)
	p.register(ctx)
	p.keepSpares(ctx)
	if !p.isContradicted {
		p.writeConfigMap(ctx)
		p.checkSigningIssuer(ctx)
	}
}

// carryOut ends a step: with its error, if it has one, or else by executing its changes.
func (p *pass) carryOut(ctx context.Context, step Step) error {
	if step.Status == "" {
		step.Status = OK
	}
	for i := 0; i < len(step.Changes) && step.err == nil; i++ {
		if step.Status, step.err = p.execute(ctx, step.Changes[i]); step.err != nil {
			step.Changes = step.Changes[:i]
		}
	}
	p.record(step)
	return step.err
}

func (p *pass) fail(name StepName, err error) { p.record(Step{Name: name, err: err}) }

// record keeps one entry for a step, though a conflict makes it run again.
func (p *pass) record(step Step) {
	if step.err != nil {
		step.Status, step.Detail = Failed, plan.Message(step.err)
	}
	isNews := step.Status == Changed || step.Status == Failed || !slices.Contains(p.shown, step.Name)
	if isNews && !isConflict(step.err) && !errors.Is(step.err, errContradicted) {
		p.shown = append(p.shown, step.Name)
		p.progress(step)
	}
	i := slices.IndexFunc(p.result.Steps, func(s Step) bool { return s.Name == step.Name })
	if i < 0 {
		p.result.Steps = append(p.result.Steps, step)
		return
	}
	step.Changes = slices.Concat(p.result.Steps[i].Changes, step.Changes)
	if step.Status == OK && len(step.Changes) > 0 {
		step.Status = Changed
	}
	p.result.Steps[i] = step
}

func (p *pass) warn(id WarningID, text string) {
	if warning := (Warning{ID: id, Text: text}); !slices.Contains(p.result.Warnings, warning) {
		p.result.Warnings = append(p.result.Warnings, warning)
	}
}

// identify finds the AWS caller, as a step of its own.
func (p *pass) identify(ctx context.Context) bool {
	if p.result.Has(Failed, StepAWS) {
		return false
	}
	caller, err := p.AWS.Caller(ctx)
	if err != nil {
		p.fail(StepAWS, err)
		return false
	}
	p.result.Caller, p.result.ProviderARN = caller.ARN, caller.ProviderARN(p.issuer().Name())
	p.record(Step{Name: StepAWS, Status: OK, Detail: caller.ARN})
	return true
}

func (p *pass) checkSigningIssuer(ctx context.Context) {
	if !p.view.clusterAnswered || p.Sources.Cluster == nil {
		return
	}
	switch signing := p.Sources.Cluster.SigningIssuer(ctx); signing {
	case p.issuer().URL():
		p.result.Cluster.SigningIssuer = signing
	case "":
		p.warn(OtherIssuer, "the API server does not say which issuer it signs with; AWS refuses its tokens unless that is "+p.issuer().URL())
	default:
		p.result.Cluster.SigningIssuer = signing
		p.warn(OtherIssuer, fmt.Sprintf("the API server does not sign with this issuer yet, but with %.300q; AWS refuses its tokens until it does", signing))
	}
}
