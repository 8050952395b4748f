package reconcile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/keys"
)

// A decision is what the ledger's rules made of one pass's reads.
type decision struct {
	stored storedLedger
	next   ledger.Ledger
	// published is the set of next.
	published keys.Set
	proof     ledger.Proof
	// isFirst is whether the hosted objects have no ledger that speaks for them.
	isFirst bool
	// isMended is whether the stored ledger had lost what its witnesses have.
	isMended bool
}

func (p *pass) decide(ctx context.Context, found recovered, site site, suspicions ledger.Suspicions) (decision, error) {
	d := decision{stored: found.stored, isFirst: found.ID == "" || !p.isBoundTo(found.Ledger), isMended: found.Verdict == ledger.Mended}
	if p.view.clash != nil {
		return d, errStopped // The keys step has said why.
	}
	base, err := p.establish(ctx, found, site)
	if err != nil {
		return d, err
	}
	if hosted := site.jwks(); d.isFirst && hosted.unreadable != nil {
		return d, fmt.Errorf("%s exists and is no usable JWKS (%w), so irsad will not replace it; move it away, or choose another --prefix or --jwks-path",
			hosted.where, hosted.unreadable)
	}
	grant, err := p.admit(ctx, base)
	if err != nil {
		return d, err
	}
	d.next, d.proof = grant.Ledger, grant.Proof
	if d.proof.Holds() {
		d.next = p.withMember(suspicions.Mark(p.withOwnSettings(d.next)))
	} else if d.isFirst || found.Destroyed.IsSet() || !found.stored.usable() && !p.isRevoking {
		return d, errors.Join(errors.New("to move an issuer, bring it back or restore its ledger, a source must first show that this is its cluster"), p.view.err())
	}
	p.followSettings(d.next)
	if d.next, err = d.next.Observe(p.view.Sighting, p.retention, found.stored.snapshot.Now); err != nil {
		return d, err
	}
	d.next = d.next.MoveTo(p.issuer().URL(), p.issuer().JWKSPath())
	if err := p.enrol(ctx, d, false); err != nil {
		return d, err
	}
	if p.amendment != nil {
		if d.next, err = p.amendment(ctx, p, d); err != nil {
			return d, err
		}
	}
	if d.next, err = d.next.Succeeding(found.stored.Ledger); err != nil {
		return d, fmt.Errorf("the sources' keys cannot be published beside the ledger's: %w", err)
	}
	d.published, err = d.next.Published()
	return d, err
}

// withOwnSettings writes this process's settings into the ledger. Those that have no order are written once, by its first pass.
func (p *pass) withOwnSettings(l ledger.Ledger) ledger.Ledger {
	l = l.WithAccountRoles(p.accountRoles())
	if p.Host != nil {
		l = l.WithRetention(p.Retention, p.Consent.ShortenRetention)
	}
	if p.amendment != nil {
		return l
	}
	isFirstPass := !p.memory.hasSharedSettings.Load()
	if !p.KeepsAudiences && (isFirstPass || len(l.Settings.Audiences) == 0) {
		l = l.WithAudiences(p.Audiences)
	}
	if isFirstPass || l.Hosting.Place == "" {
		l.Hosting.Place = p.place()
	}
	return l
}

// followSettings has the rest of the pass go by the issuer's settings, and says where they overrule the process's.
func (p *pass) followSettings(l ledger.Ledger) {
	p.retention = l.RetentionFor(p.Retention)
	if p.retention != p.Retention && p.IsRetentionChosen {
		p.warn(RetentionKept, fmt.Sprintf("the issuer keeps its key retention of %s, which is longer than --key-retention %s; "+
			"to shorten it, give every irsad the new value, and run `irsad apply --shorten-retention` once",
			time.Duration(p.retention), time.Duration(p.Retention)))
	}
	shared := l.Settings.Audiences
	if len(shared) == 0 || slices.Equal(shared, p.Audiences) {
		return
	}
	p.audiences, p.result.Audiences = shared, shared
	p.warn(AudiencesKept, fmt.Sprintf("the issuer keeps its audiences %q, which were adopted or set by another irsad; give every irsad the same, as with%s",
		shared, config.AudienceSettings(shared)))
}

// ledgerStep also settles proof and consent, which hold only once the ledger agrees.
func (p *pass) ledgerStep(d decision, site site) Step {
	step := Step{Name: StepLedger, Detail: p.Ledger.String()}
	details := describeLedgerChange(d.stored.Ledger, d.next, p.view)
	if d.stored.usable() && d.stored.Equal(d.next) {
		if !needsFreshRead(d, site.jwks()) {
			p.settle(d)
			return step
		}
		details = []string{"~ the same, to be sure that the JWKS is mended from its latest version"}
	}
	step.Changes = []Change{{
		Action: actionFor(d.stored.snapshot.Exists), Resource: "ledger", Name: p.Ledger.String(),
		Details: details,
		do: func(ctx context.Context) error {
			if !d.stored.usable() && !site.jwks().exists {
				if err := site.confirmUnclaimed(ctx); err != nil {
					return err
				}
			}
			if err := p.enrol(ctx, d, true); err != nil {
				return err
			}
			err := p.writeLedger(ctx, d.stored.snapshot, d.next)
			if err == nil {
				p.settle(d)
			}
			return err
		},
	}}
	return step
}

func (p *pass) settle(d decision) {
	p.proof = d.proof
	p.hasRevived = p.hasRevived || p.Consent.Revive
	p.mayReplaceCA = p.mayReplaceCA || p.Consent.AdoptDocuments
	p.Consent.AdoptDocuments, p.Consent.Revive = false, false
	p.Consent.TakeOver = p.Consent.TakeOver && !p.view.Complete
	if !d.proof.Holds() {
		return
	}
	p.Consent.ShortenRetention = false
	p.memory.hasSharedSettings.Store(true)
	p.memory.update(func(m *memory) {
		m.suspicions = m.suspicions.Marked()
		if p.overruled != "" && m.provider.Record == p.overruled {
			m.provider.Record = ""
		}
	})
}

// needsFreshRead is for a JWKS that must be replaced, and has no seal to show that
// the ledger was not read stale. Only a conditional write can show that.
func needsFreshRead(d decision, hosted hostedKeys) bool {
	if !hosted.inStore || d.next.SerialOf(hosted.data) > 0 {
		return false
	}
	wanted, _ := d.next.StoredJWKS() // Its set has been checked.
	return !bytes.Equal(hosted.data, wanted)
}
