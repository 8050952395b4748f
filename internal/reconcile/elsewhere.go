package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/ledger"
)

// An issuer that someone else hosts has a ledger too. That has no keys, only its providers, its audiences and the mark of a teardown.

// lookAtOthersIssuer is publish for such an issuer.
func (p *pass) lookAtOthersIssuer(ctx context.Context) bool {
	p.lookAtSources(ctx)
	unused := p.view.UnusedKeys()
	p.warnOfUnused(unused)
	p.view.narrow(p.view.WithoutFileKeys(unused))
	p.memory.review(p.view, true)
	p.result.Keys = describeKeys(storedLedger{}, p.view, p.Retention, FromSource)
	return p.view.err() == nil
}

// joinOthersLedger writes only after the read-back, which shows that the issuer is this cluster's.
func (p *pass) joinOthersLedger(ctx context.Context) {
	if p.Ledger == nil {
		p.warnOfNoLedger(p.NoLedger)
		return
	}
	stored, err := p.readLedger(ctx)
	p.ledger, p.storeTime = stored.known, stored.snapshot.Now
	if stored.usable() && err == nil {
		p.memory.accept(stored.known, true)
	}
	if err := cmp.Or(err, stored.damage); err != nil {
		p.warnOfNoLedger(err)
	}
	if p.result.Has(OK, StepReadBack) {
		join := func(l ledger.Ledger, _ time.Time) ledger.Ledger {
			if p.Consent.Revive {
				l = l.Revive()
			}
			return p.withOwnSettings(l)
		}
		if !stored.usable() || !stored.Equal(stored.known) {
			p.ledger = ledger.Ledger{} // So the remembered one is written back.
		}
		if err := p.recordChange(ctx, nil, join); err != nil {
			p.warnOfNoLedger(err)
		}
		if p.ledger.ID == "" {
			p.ledger = stored.known
		}
		p.ledger = join(p.ledger, p.storeTime)
		p.hasRevived, p.Consent.Revive = p.Consent.Revive, false
		p.memory.hasSharedSettings.Store(true)
	}
	p.followSettings(p.ledger)
}

func (p *pass) warnOfNoLedger(cause error) {
	if p.result.Warns(NoLedger) || cause == nil {
		return
	}
	fix := "pass a --state or a --state-dir that it may write"
	if errors.Is(cause, ledger.ErrDamaged) {
		fix = "restore that ledger, or delete it"
	}
	p.warn(NoLedger, fmt.Sprintf("irsad cannot keep a ledger for this issuer (%s). It works without one, but would undo `irsad destroy`, "+
		"and remembers no further account; %s", plan.Message(cause), fix))
}

// ledgerToPointTo is the Secret that a teardown with other settings must mark too, or "".
func (p *pass) ledgerToPointTo() string {
	if p.Host == nil && p.Ledger != nil && strings.HasPrefix(p.Ledger.String(), secretScheme) {
		return p.Ledger.String()
	}
	return ""
}

const secretScheme = "secret://"
