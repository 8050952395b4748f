package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/rotation"
	"github.com/irsad/irsad/keys"
)

// A Rotation is the JSON of `keys rotate`.
type Rotation struct {
	Step    rotation.Step `json:"step"`
	NextID  string        `json:"next_kid"`
	OldIDs  []string      `json:"old_kids"`
	JWKSURL string        `json:"jwks_url"`
	// Pending names the servers and files that have yet to take the step.
	Pending []string `json:"pending"`
	// Until and SecondsLeft are set for a wait, by the store's clock.
	Until       time.Time `json:"until,omitzero"`
	SecondsLeft int64     `json:"seconds_left,omitzero"`
	// Dependents are listed from when every server signs with the next key.
	Dependents []rotation.Dependent `json:"dependents"`
	Warnings   []Warning            `json:"warnings"`
}

func (r *Reconciler) newRotation() Rotation {
	return Rotation{JWKSURL: r.issuer().JWKSURL(), OldIDs: []string{}, Pending: []string{}, Dependents: []rotation.Dependent{}, Warnings: []Warning{}}
}

func (r *Rotation) warn(id WarningID, text string) {
	r.Warnings = append(r.Warnings, Warning{id, text})
}

// Rotate takes the steps that are irsad's, and returns the next one. An empty
// offered goes on with the rotation that is under way.
func (r *Reconciler) Rotate(ctx context.Context, offered keys.Set, cacheWait time.Duration) (guide Rotation, err error) {
	stored, err := r.requireLedger(ctx)
	if err != nil {
		return guide, err
	}
	next, err := chooseNext(offered, stored.known)
	if err != nil {
		return guide, err
	}
	resumes := stored.known.Rotation != nil
	advance := func(ctx context.Context, p *pass, d decision) (l ledger.Ledger, err error) {
		if !d.proof.Holds() {
			return l, errors.New("a source must show that this is the issuer's cluster before a key is added or dropped")
		}
		if resumes && d.next.Rotation == nil {
			return l, errors.New("someone else has just finished or aborted this rotation; see `irsad keys list`")
		}
		if l, err = d.next.RotateTo(next); err == nil {
			l, guide, err = p.advanceRotation(ctx, l, cacheWait, d.stored.snapshot.Now)
		}
		return l, err
	}

	// One pass stages the key, the next sees it public, and a third has the store's time of that.
	var p *pass
	for range 3 {
		if p, err = r.amend(ctx, advance); err != nil {
			return Rotation{}, err
		}
		if resumes = true; guide.Step == rotation.Done || !p.result.Has(Changed, StepLedger, StepDocuments) {
			break
		}
	}
	guide.Warnings = append(guide.Warnings, p.result.warningsOf(ForeignKey, UnsafeStore, ServerSilent, RetentionKept)...)
	if guide.Step == rotation.Confirm || guide.Step == rotation.Done && p.result.Has(Failed, StepReadBack) {
		return guide, cmp.Or(p.fetchErr, p.result.Err(), errors.New("the key is not public yet; run this again"))
	}
	return guide, p.view.err()
}

// chooseNext takes a file with the old keys beside the new one, as an API server's has.
func chooseNext(offered keys.Set, l ledger.Ledger) (keys.Key, error) {
	published, _ := l.Published() // checked when it was read
	switch fresh := offered.Without(published); {
	case l.Rotation != nil && (offered.Len() == 0 || offered.Has(l.Rotation.Next)):
		return l.Rotation.Next, nil
	case offered.Len() == 0:
		return keys.Key{}, errors.New("no rotation is under way; begin one with --next FILE, a public key such as `irsad keys generate` writes")
	case offered.Len() == 1:
		return offered.Keys()[0], nil
	case fresh.Len() == 1:
		return fresh.Keys()[0], nil
	}
	return keys.Key{}, fmt.Errorf("--next has several keys (%s), and not exactly one of them is new; give a file with the next key alone", offered)
}

func (p *pass) advanceRotation(ctx context.Context, l ledger.Ledger, cacheWait time.Duration, now time.Time) (ledger.Ledger, Rotation, error) {
	guide := p.newRotation()
	guide.NextID, guide.OldIDs = l.Rotation.Next.ID(), l.Rotation.Retiring
	evidence := p.gatherEvidence(ctx, l, now, &guide)
	if len(guide.OldIDs) == 0 && evidence.Public && len(evidence.Lacking) == 0 && p.view.Complete {
		guide.Step = rotation.Done // it is the only key, as after a rotation to it
		return l.FinishRotation(), guide, nil
	}

	waits := rotation.Waits{Caches: cacheWait, Tokens: time.Duration(p.retention)}
	switch switched := l.Rotation.SigningSince.Time(); {
	case l.RetiresOnlyRevoked():
		waits, evidence.SigningNext = rotation.Waits{}, nil
		guide.warn(RevokedKey, "every old key is revoked, so there is nothing to wait for; take the remaining steps at once")
	case !switched.IsZero() && len(evidence.SigningOther) == 0:
		if err := p.findDependents(ctx, l, now, &guide); err != nil {
			return l, guide, err
		}
		waits.Tokens = rotation.TokenWait(waits.Tokens, guide.Dependents, switched)
	}
	l, position := rotation.Advance(l, evidence, waits, now)
	guide.Step, guide.Until, guide.Pending = position.Step, position.Until.UTC().Truncate(time.Second), append(guide.Pending, position.Pending...)
	if !position.Until.IsZero() {
		guide.SecondsLeft = int64(position.Until.Sub(now).Round(time.Second).Seconds())
	}
	if position.TooEarly {
		guide.warn(SignedTooEarly, strings.Join(evidence.SigningNext, " and ")+" signs with the next key already, so STS or the other API servers may refuse its tokens; put the old signing key back there until this says to switch")
	}
	return l, guide, nil
}

// AbortRotation unpublishes the next key, unless a source has shown it.
func (r *Reconciler) AbortRotation(ctx context.Context) (guide Rotation, err error) {
	if _, err := r.requireLedger(ctx); err != nil {
		return guide, err
	}
	guide = r.newRotation()
	guide.Step = rotation.Aborted
	p, err := r.amend(ctx, func(_ context.Context, p *pass, d decision) (ledger.Ledger, error) {
		if len(d.next.Staged) > 0 && (!p.view.Complete || !d.proof.Holds()) {
			return d.next, fmt.Errorf("a source that does not answer may have the staged key, so it stays (%w); try again, or use `irsad keys revoke`", errors.Join(p.view.fileErr, p.view.survey.Doubt(), p.Sources.Check()))
		}
		if d.next.Rotation != nil {
			guide.NextID, guide.OldIDs = d.next.Rotation.Next.ID(), d.next.Rotation.Retiring
		}
		return d.next.AbortRotation(), nil
	})
	if err != nil {
		return Rotation{}, err
	}
	if slices.ContainsFunc(p.ledger.Keys, func(e ledger.Entry) bool { return e.Key.ID() == guide.NextID }) {
		guide.warn(RetainedKey, fmt.Sprintf("the cluster has shown the key %s, so it stays published until no source has shown it for %s; `irsad keys revoke` takes it out at once", guide.NextID, time.Duration(p.retention)))
	}
	return guide, nil
}
