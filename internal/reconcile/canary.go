package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/token"
)

// inertAudience makes a token good for nothing but showing who signed it.
const inertAudience = "irsad.dev/canary"

// A Canary says whose tokens prove the issuer from outside.
type Canary struct {
	// Sings is whether each pass ends with the proof.
	Sings bool
	// ServiceAccount defaults to irsad's own.
	ServiceAccount kube.ObjectName
	// RoleARN, if set, is the role that the token must get from STS.
	RoleARN string
}

// A fresh token is one that a server has signed just now.
type freshToken struct {
	token.Token
	server, secret string
}

// mint has every API server that answered sign a token.
func (r *Reconciler) mint(ctx context.Context, v view, audience string) ([]freshToken, error) {
	if r.Sources.servers == nil {
		return nil, fmt.Errorf("%w with --no-cluster", kube.ErrNoToken)
	}
	account := cmp.Or(r.Canary.ServiceAccount, r.Sources.servers.Place().ServiceAccount)
	if account.Name == "" {
		if !strings.HasPrefix(audience, inertAudience) {
			return nil, fmt.Errorf("%w for --canary-role-arn, as it does not run as a ServiceAccount; name one with --canary-service-account", kube.ErrNoToken)
		}
		account = kube.ObjectName{Namespace: "default", Name: "default"}
	}
	minted, err := r.Sources.servers.mint(ctx, v.survey, account, audience)
	if err == nil && len(minted) == 0 {
		err = v.clusterErr
	}
	var tokens []freshToken
	for _, m := range minted {
		parsed, parseErr := token.Parse(m.Token)
		if parseErr != nil {
			return nil, fmt.Errorf("the token from %s %w", m.Server, parseErr)
		}
		if !slices.ContainsFunc(tokens, func(t freshToken) bool { return t.server == m.Server && t.signsLike(parsed) }) {
			tokens = append(tokens, freshToken{Token: parsed, server: m.Server, secret: m.Token})
		}
	}
	return tokens, err
}

func (t freshToken) signsLike(other token.Token) bool {
	return t.KeyID == other.KeyID && t.Issuer == other.Issuer
}

// proveFromOutside does as a workload would. It runs though all else has
// failed, since that is when it matters whether tokens still work.
func (p *pass) proveFromOutside(ctx context.Context) {
	if p.result.Checks.Issuer == "" && !p.result.Has(Pending, StepBucket, StepCA, StepCloudFront) {
		_ = p.fetchPublic(ctx) // its verdict is in the result
	}
	if !p.Canary.Sings || p.Sources.Cluster == nil || errors.Is(p.result.Err(), ledger.ErrOtherCluster) {
		return
	}
	if !p.view.taken {
		p.view = p.Sources.look(ctx, nil)
	}
	p.record(p.canaryStep(ctx))
}

func (p *pass) canaryStep(ctx context.Context) Step {
	skipped := func(reason string) Step { return Step{Name: StepCanary, Status: Skipped, Detail: reason} }
	switch {
	case len(p.view.survey.Answered()) == 0:
		return skipped("no token until an API server answers")
	case p.public == nil:
		return skipped("no token can be verified until the issuer URL answers")
	}
	audience, exchanges := inertAudience, p.Canary.RoleARN != ""
	if exchanges {
		audience = p.audiences[0]
		if !p.KeepsAudiences {
			audience = p.Audiences[0]
		}
	}
	tokens, err := p.mint(ctx, p.view, audience)
	if err := p.noticeRollback(ctx, tokens); err != nil {
		return Step{Name: StepCanary, err: err}
	}
	switch {
	case errors.Is(err, kube.ErrNoToken) && !exchanges && p.Canary.ServiceAccount.Name == "":
		return skipped(err.Error())
	case err == nil:
		err = p.verify(tokens)
	}
	p.result.Checks.Token = verdictOn(err)
	switch {
	case errors.Is(err, errOtherIssuer) && !exchanges:
		return skipped(err.Error()) // as it is until a cluster has migrated
	case err != nil:
		return Step{Name: StepCanary, err: err}
	}

	step := Step{Name: StepCanary, Status: OK, Detail: "a fresh token of " + tokens[0].Subject + " verifies from the public URL"}
	if exchanges && !p.result.Has(Pending, StepProvider) {
		step.err = p.exchange(ctx, tokens)
		p.result.Checks.Exchange = verdictOn(step.err)
		step.Detail += ", and STS gives it " + p.Canary.RoleARN
	}
	return step
}

var errOtherIssuer = errors.New("AWS refuses its tokens")

// verify puts an unpublished key before another issuer, which may be only a migration that is yet to come.
func (p *pass) verify(tokens []freshToken) error {
	var unpublished, foreign []string
	for _, t := range tokens {
		switch {
		case t.Issuer != p.issuer().URL():
			foreign = append(foreign, fmt.Sprintf("%s signs as %.300q", t.server, t.Issuer))
		case !t.VerifiesWith(p.public.Keys):
			unpublished = append(unpublished, fmt.Sprintf("%s signs with the key %.100s", t.server, t.KeyID))
		}
	}
	if len(unpublished) > 0 {
		err := fmt.Errorf("%s, which %s lacks, so AWS refuses its tokens; `irsad keys list` says whether that key is revoked or yet to be published", strings.Join(unpublished, " and "), p.public.JWKSURL)
		p.warn(SigningKeyUnpublished, err.Error())
		return err
	}
	if len(foreign) == 0 {
		return nil
	}
	err := fmt.Errorf("%s, so %w; its first --service-account-issuer must be %s", strings.Join(foreign, " and "), errOtherIssuer, p.issuer().URL())
	if !p.result.Warns(OtherIssuer) {
		p.warn(OtherIssuer, err.Error())
	}
	return err
}

// exchange tries one token of each key, as STS may have cached only some.
func (p *pass) exchange(ctx context.Context, tokens []freshToken) error {
	for i, t := range tokens {
		if slices.ContainsFunc(tokens[:i], func(earlier freshToken) bool { return earlier.signsLike(t.Token) }) {
			continue
		}
		if err := p.AWS.TryRole(ctx, p.Canary.RoleARN, "irsad-canary", t.secret); err != nil {
			return fmt.Errorf("a token of %s with the key %s verifies from the public URL, but: %w", t.Subject, t.KeyID, err)
		}
	}
	return nil
}
