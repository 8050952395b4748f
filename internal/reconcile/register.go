package reconcile

import (
	"context"
	"errors"
	"slices"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/readback"
	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/internal/trust"
	"github.com/irsad/irsad/issuer"
)

var errContradicted = plan.Transient(errors.New("the provider's tags record a revocation or a take-over that the ledger lacks"))

// register brings the providers up to date, in every account.
func (p *pass) register(ctx context.Context, readBack readback.Result) trust.Registration {
	if !p.Keeper.HoldsKeys {
		p.joinExternalLedger(ctx, readBack)
	}
	if err := state.CheckNotDestroyed(p.records.Ledger); err != nil {
		p.recorder.Fail(plan.StepProvider, err)
		return trust.Registration{}
	}
	registration := p.Registrar.Register(ctx, p.recorder, p.trustRequest(readBack))
	p.audiences = registration.Audiences
	isSettled := func(step plan.StepName) bool { return slices.Contains(registration.Settled, step) }
	p.unspent.AdoptProviders = slices.DeleteFunc(slices.Clone(p.unspent.AdoptProviders), isSettled)
	return registration
}

func (p *pass) trustRequest(readBack readback.Result) trust.Request {
	return trust.Request{
		Issuer: p.Issuer(), Host: p.Publisher.Facts(), ReadBack: readBack, Web: p.Client(), Records: p.records,
		Audiences: p.audiences, Retention: p.retention, Thumbprint: p.hostThumbprint(readBack),
		Adopt: p.consent.AdoptProviders, IsContradictedBy: p.noteProviderTags,
	}
}

// hostThumbprint returns the thumbprint that the read-back saw, or else that of irsad's own CA, or else "".
func (p *pass) hostThumbprint(readBack readback.Result) string {
	ca := p.Publisher.Facts().CA
	if readBack.Thumbprint() != "" || ca == nil {
		return readBack.Thumbprint()
	}
	return issuer.Thumbprint(ca)
}

// noteProviderTags remembers the provider's tags, and reports whether they show that the pass's ledger is out of date.
func (p *pass) noteProviderTags(tags ledger.ProviderTags) bool {
	if tags.Record == p.overruledRecord {
		tags.Record = ""
	}
	p.Keeper.Memory.SetProviderTags(tags)
	p.isContradicted = p.Keeper.HoldsKeys && p.records.Ledger.IsContradictedBy(tags)
	return p.isContradicted
}

// writeConfigMap reports whether the ConfigMap is as it should be.
// It comes after the providers, since automation takes the ConfigMap as the sign that roles can be created.
func (p *pass) writeConfigMap(ctx context.Context, readBack readback.Result, registration trust.Registration) bool {
	if p.ConfigMap == nil {
		return false
	}
	content := trust.ConfigMapContent{IssuerURL: p.Issuer().URL(), Audiences: p.audiences, Adopt: p.consent.AdoptConfigMap, Records: p.records}
	if registration.IsTrusted {
		content.ProviderARN = registration.ProviderARN
	}
	for _, account := range registration.Accounts {
		if account.Status.Succeeded() {
			content.Accounts = append(content.Accounts, account)
		}
	}
	if !p.Keeper.HoldsKeys && p.Storage.Ledger != nil {
		content.Ledger = p.Storage.Ledger.String()
	}

	hasProvider := content.ProviderARN != "" || len(content.Accounts) > 0
	var obstacle string
	switch {
	case p.records.Ledger.IsInTeardown():
		obstacle = "not written for an issuer that is being destroyed"
	case !p.view.ClusterAnswered:
		obstacle = "not written until the API server answers"
	case !hasProvider && registration.ProviderARN == "":
		obstacle = "not written until the AWS account is known"
	case !hasProvider:
		obstacle = "not written until the provider is registered"
	case readBack.Status == plan.Failed:
		obstacle = "not written until the documents can be read back"
	}
	if obstacle != "" {
		p.recorder.Skip(plan.StepConfigMap, obstacle)
		return false
	}
	err := p.ConfigMap.Write(ctx, p.recorder, content)
	isDone := err == nil && p.recorder.Status(plan.StepConfigMap).IsDone()
	if isDone {
		p.unspent.AdoptConfigMap = false
	}
	return isDone
}
