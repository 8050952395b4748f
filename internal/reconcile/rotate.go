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
	return Rotation{JWKSURL: r.Issuer.JWKSURL(), OldIDs: []string{}, Pending: []string{}, Dependents: []rotation.Dependent{}, Warnings: []Warning{}}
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
	next, err := chooseNext(offered, stored.Ledger)
	if err != nil {
		return guide, err
	}
	resumes := stored.Rotation != nil
	advance := func(ctx context.Context, p *pass, d decision) (l ledger.Ledger, err error) {
		if !d.proof.Holds() {
			return l, errors.New("a source must show that this is the issuer's cluster before a key is added or dropped")
		}
		if resumes && d.next.Rotation == nil {
			return l, errors.New("someone else has just finished or aborted this rotation; see `irsad keys list`")
		}
		if l, err = d.next.RotateTo(next); err == nil {
			l, guide = p.advanceRotation(ctx, l, cacheWait, d.stored.snapshot.Now)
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
	guide.Warnings = append(guide.Warnings, p.result.warningsOf(ForeignKey, UnsafeStore, ServerSilent)...)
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

func (p *pass) advanceRotation(ctx context.Context, l ledger.Ledger, cacheWait time.Duration, now time.Time) (ledger.Ledger, Rotation) {
	guide := p.newRotation()
	guide.NextID, guide.OldIDs = l.Rotation.Next.ID(), l.Rotation.Retiring
	evidence := p.gatherEvidence(ctx, l.Rotation, &guide)
	if len(guide.OldIDs) == 0 && evidence.Public && len(evidence.Lacking) == 0 && p.view.Complete {
		guide.Step = rotation.Done // it is the only key, as after a rotation to it
		return l.FinishRotation(), guide
	}

	waits := rotation.Waits{Caches: cacheWait, Tokens: time.Duration(p.Retention)}
	if switched := l.Rotation.SigningSince.Time(); !switched.IsZero() && len(evidence.SigningOther) == 0 {
		p.findDependents(ctx, l, now, &guide)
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
	return l, guide
}

func (p *pass) gatherEvidence(ctx context.Context, r *ledger.Rotation, guide *Rotation) rotation.Evidence {
	v := p.view
	var e rotation.Evidence
	if public, err := p.Issuer.Fetch(ctx, p.trust()); err == nil {
		e.Fetched, e.Public = true, public.Keys.Has(r.Next)
	}
	for _, a := range slices.Concat(v.survey.Front, v.survey.Replicas) {
		if a.Err != nil {
			e.Silent = append(e.Silent, a.URL+" (no answer)")
		}
	}
	if v.fileErr != nil {
		e.Silent = append(e.Silent, "a key file (unreadable)")
	}

	_, e.Lacking = v.serversBy(r.Next)
	if v.FromCluster.Len() == 0 { // files are all that there is to go by
		e.Lacking = nil
		if !v.seen.Has(r.Next) {
			e.Lacking = []string{"the key files"}
		}
	}
	for _, key := range v.seen.Keys() {
		if r.Retires(key) {
			listing, _ := v.serversBy(key)
			files := slices.DeleteFunc(v.sourcesOf(key), func(source string) bool { return source == apiServerSource })
			e.Holding = slices.Compact(slices.Sorted(slices.Values(slices.Concat(e.Holding, listing, files))))
		}
	}
	if len(v.survey.Replicas) == 0 && v.clusterAnswered {
		guide.warn(ServersUnchecked, "the API server's replicas were not checked one by one, as "+v.survey.Unchecked+"; if there are several, list them with --api-server, or check each yourself")
	}
	p.gatherSigning(ctx, r, &e, guide)
	return e
}

func (p *pass) gatherSigning(ctx context.Context, r *ledger.Rotation, e *rotation.Evidence, guide *Rotation) {
	tokens, err := p.mint(ctx, p.view, inertAudience)
	for _, t := range tokens {
		if !t.IsSignedBy(r.Next) {
			e.SigningOther = append(e.SigningOther, t.server)
			continue
		}
		e.SigningNext = append(e.SigningNext, t.server)
		if t.KeyID != r.Next.ID() {
			guide.warn(SigningKeyUnpublished, fmt.Sprintf("%s gives the next key the ID %.100q, not %s; end this with --abort, and begin again with a JWKS that has that ID", t.server, t.KeyID, r.Next.ID()))
		}
	}
	if e.SigningKnown = err == nil; !e.SigningKnown && !r.SigningSince.IsSet() {
		guide.warn(SigningUnchecked, fmt.Sprintf("which key signs was not checked: %v. Without that, wait %s after the switch yourself, and then remove the old key from the cluster; irsad keeps it published for as long again", err, time.Duration(p.Retention)))
	}
}

func (p *pass) findDependents(ctx context.Context, l ledger.Ledger, now time.Time, guide *Rotation) {
	client := p.Sources.Cluster
	if client == nil {
		guide.warn(DependentsUnchecked, "with --no-cluster, pods and token Secrets that depend on the old key were not looked for")
		return
	}
	projections, podErr := client.Projections(ctx)
	guide.Dependents = append(guide.Dependents, rotation.PodDependents(projections, p.Audiences, l.Rotation.SigningSince.Time(), now)...)

	published, _ := l.Published() // checked when it was read
	old, _ := keys.NewSet(slices.DeleteFunc(published.Keys(), func(key keys.Key) bool { return !l.Rotation.Retires(key) })...)
	secrets, secretErr := client.TokenSecrets(ctx, old)
	for _, secret := range secrets {
		guide.Dependents = append(guide.Dependents, rotation.Dependent{Kind: rotation.TokenSecret, Name: secret.String()})
	}
	for _, err := range []error{podErr, secretErr} {
		if err != nil {
			guide.warn(DependentsUnchecked, "not all that may depend on the old key was looked for: "+err.Error())
		}
	}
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
		guide.warn(RetainedKey, fmt.Sprintf("the cluster has shown the key %s, so it stays published until no source has shown it for %s; `irsad keys revoke` takes it out at once", guide.NextID, time.Duration(p.Retention)))
	}
	return guide, nil
}
