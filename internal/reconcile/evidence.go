package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/rotation"
	"github.com/irsad/irsad/keys"
)

func (p *pass) gatherEvidence(ctx context.Context, l ledger.Ledger, now time.Time, guide *Rotation) rotation.Evidence {
	v, r := p.view, l.Rotation
	var e rotation.Evidence
	if public, err := p.web.fetch(ctx, p.issuer(), p.trust()); err == nil {
		e.Fetched, e.Public = true, public.Keys.Has(r.Next)
	}
	for _, a := range slices.Concat(v.survey.Front, v.survey.Replicas) {
		if a.Err != nil {
			e.Silent = append(e.Silent, a.URL+" (no answer)")
		}
	}
	if v.replicaDoubt != nil {
		e.Silent = append(e.Silent, "the API server's replicas (no answer)")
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
		for _, key := range l.StillShown(p.retention, now) {
			e.Elsewhere = append(e.Elsewhere, fmt.Sprintf("other nodes (an irsad has shown the key %s within the last %s)", key.ID(), time.Duration(p.retention)))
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
	if p.Sources.Cluster == nil {
		guide.warn(ServersUnchecked, "with --no-cluster, only the key files given here were checked; check each API server yourself")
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
	switch e.SigningKnown = err == nil; {
	case e.SigningKnown:
	case r.SigningSince.IsSet() && !errors.Is(err, kube.ErrNoToken): // a passing fault voids no wait
		e.Silent = append(e.Silent, "an API server (it signed no token)")
	case !r.SigningSince.IsSet() || len(e.Holding) > 0:
		guide.warn(SigningUnchecked, fmt.Sprintf("which key signs was not checked: %v. Without that, wait %s after the switch yourself, and then remove the old key from the cluster; irsad keeps it published for as long again", err, time.Duration(p.retention)))
	}
}

func (p *pass) findDependents(ctx context.Context, l ledger.Ledger, now time.Time, guide *Rotation) error {
	cluster := p.Sources.Cluster
	if cluster == nil {
		guide.warn(DependentsUnchecked, "with --no-cluster, pods and token Secrets that depend on the old key were not looked for")
		return nil
	}
	projections, podErr := cluster.Projections(ctx)
	if podErr != nil && !apierrors.IsForbidden(podErr) {
		return fmt.Errorf("pods may still hold tokens of the old key, so it stays; run this again: %w", podErr)
	}
	guide.Dependents = append(guide.Dependents, rotation.PodDependents(projections, p.Audiences, l.Rotation.SigningSince.Time(), now)...)

	published, _ := l.Published() // checked when it was read
	old, _ := keys.NewSet(slices.DeleteFunc(published.Keys(), func(key keys.Key) bool { return !l.Rotation.Retires(key) })...)
	secrets, secretErr := cluster.TokenSecrets(ctx, old)
	for _, secret := range secrets {
		guide.Dependents = append(guide.Dependents, rotation.Dependent{Kind: rotation.TokenSecret, Name: secret.String()})
	}
	for _, err := range []error{podErr, secretErr} {
		if err != nil {
			guide.warn(DependentsUnchecked, "not all that may depend on the old key was looked for: "+err.Error())
		}
	}
	return nil
}

// noticeRollback voids a rotation's wait for tokens, as the guide sees only the moments at which it runs.
func (p *pass) noticeRollback(ctx context.Context, tokens []freshToken) error {
	r := p.ledger.Rotation
	if r == nil || !r.SigningSince.IsSet() || !p.proof.Holds() || !slices.ContainsFunc(tokens, func(t freshToken) bool { return !t.IsSignedBy(r.Next) }) {
		return nil
	}
	void := func(l ledger.Ledger, _ time.Time) ledger.Ledger {
		if l.Rotation == nil || l.Rotation.Next != r.Next {
			return l
		}
		return l.NoteSigning(false)
	}
	return p.carryOut(ctx, Step{Name: StepCanary, Changes: []Change{{
		Action: Update, Resource: "ledger", Name: p.Ledger.String(),
		Details: []string{"~ a server signs with an old key, so the wait for the old key's tokens begins again"},
		do:      func(ctx context.Context) error { return p.edit(ctx, always(void)) },
	}}})
}
