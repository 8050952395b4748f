package reconcile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/shell"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
)

// checkOwner comes before the first write. A source or a witness that does not answer names no other owner.
func (t *teardown) checkOwner(ctx context.Context, hosted hostedKeys) error {
	t.view = t.Sources.look(ctx, nil)
	evidence := ledger.HostingEvidence{Place: t.place(), Provider: t.memory.witnesses().Provider}
	t.lookAtPublic(ctx, hosted, &evidence)

	_, err := t.authorize(ctx, ledger.ToDestroy, t.ledger, evidence)
	// Where the old place has a ledger of its own, it can be emptied without harm to the new one.
	isSeparate := t.Host != nil && !t.ledger.IsKeptForOtherHosting(t.place()) && !t.DeleteBucket
	switch {
	case errors.Is(err, ledger.ErrOtherCluster):
		return fmt.Errorf("%w. Nothing was removed; check --context and --key. To destroy it all the same, "+
			"add --no-cluster and leave out --key and --distro, or run `irsad apply --take-over` first", err)
	case !errors.Is(err, ledger.ErrMoved):
		return err
	case t.Host != nil && !t.hasLedger():
		return fmt.Errorf("%w, as far as irsad can tell without the ledger %s. Nothing was removed; use settings and credentials that lead to the ledger, "+
			"or remove only the providers with `irsad destroy --bucket '' --issuer-url %s`", err, t.Ledger, shell.Quote(t.issuer().URL()))
	case isSeparate && t.Force:
		t.moved = err
		return nil
	case isSeparate:
		return fmt.Errorf("%w. Nothing was removed; pass --force to empty only this old place, or destroy the issuer with the new place's settings", err)
	}
	return fmt.Errorf("%w. Nothing was removed; destroy the issuer with the new place's settings, or clear this old place by hand", err)
}

// lookAtPublic verifies no certificate, as a second cluster does not have the issuer's CA. The answer only ever leads to a refusal.
func (t *teardown) lookAtPublic(ctx context.Context, hosted hostedKeys, evidence *ledger.HostingEvidence) {
	if t.Host == nil { // Only the discovery document says where someone else's JWKS is.
		if public, err := t.web.fetch(ctx, t.issuer(), t.trust()); err == nil {
			evidence.PublicKeys = public.Keys
			return
		}
	}
	answer, err := t.web.get(ctx, t.issuer().JWKSURL())
	evidence.IsSilent = err != nil
	if err != nil || answer.Status != http.StatusOK {
		return
	}
	evidence.PublicKeys, _ = keys.ParseJWKS(answer.Body) // Anything else gives STS no key.
	evidence.IsAnswerOthers = evidence.PublicKeys.Len() > 0 && t.isOthersAnswer(answer, evidence.PublicKeys, hosted)
}

func (t *teardown) isOthersAnswer(answer issuer.Answer, public keys.Set, hosted hostedKeys) bool {
	server, serves := t.Host.(*Server)
	switch {
	case hosted.inStore: // Once a teardown has begun, a cache may still have the JWKS from before it.
		return !bytes.Equal(answer.Body, hosted.data) && (!t.ledger.IsLeaving() || !t.ledger.Seals(answer.Body))
	case t.Host != nil && !t.hasLedger():
		return t.memory.witnesses().Provider.Ledger != ""
	case !serves:
		return false
	}
	if own, sent := t.ledger.CA.Thumbprint, answer.Certificates; server.CA != nil && own != "" && len(sent) > 0 {
		if last := issuer.Thumbprint(sent[len(sent)-1]); last != own && !slices.Contains(t.ledger.CA.Retired, last) {
			return true
		}
	}
	return !bytes.Equal(answer.Body, issuer.JWKS(public)) || !slices.ContainsFunc(public.Keys(), t.ledger.Knows)
}
