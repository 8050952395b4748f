package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/shell"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
)

// settleTime is how long a write may take to show: bucket settings are
// eventually consistent, and a daemon takes a moment to follow the ledger.
const settleTime = 8 * time.Second

// readBack fetches the documents as STS would. Only that proves them published.
func (p *pass) readBack(ctx context.Context) {
	if p.result.Has(Pending, StepCA, StepCloudFront, StepDocuments, StepAccess) {
		if !p.result.Has(Pending, StepBucket, StepCA, StepCloudFront) {
			_ = p.fetch(ctx) // for the thumbprint alone
		}
		p.record(Step{Name: StepReadBack, Status: Pending, Detail: "once the documents are published"})
		return
	}

	err := p.fetchSettled(ctx)
	switch {
	case err == nil:
		p.record(Step{Name: StepReadBack, Status: OK, Detail: p.issuer().URL() + " answers anonymously, with the right keys"})
		p.warnOfChains()
	case p.result.Checks.Issuer == Unknown:
		p.warn(OwnURLUnreachable, fmt.Sprintf("irsad cannot reach its own public URL (%v); many networks do not route a host's public address back to it", err))
		p.record(Step{Name: StepReadBack, Status: Skipped, Detail: "irsad cannot reach its own public URL"})
	case isAnotherIrsad(err) && p.servesItself():
		p.fail(StepReadBack, servedElsewhere(p.issuer().URL()+" answers under the CA of another irsad"))
	default:
		p.fail(StepReadBack, fmt.Errorf("%w%s", err, p.readBackFix(err)))
	}
}

// fetchSettled gives this pass's writes the time that they need to show.
func (p *pass) fetchSettled(ctx context.Context) error {
	// The wait comes first, as a name that is asked for too early is remembered as missing.
	if d := p.result.CloudFront; d != nil && !d.isDeployed {
		if _, err := p.execute(ctx, Change{do: func(ctx context.Context) error {
			_, err := p.awaitDeployment(ctx, d.front, d.ID, "deployed")
			return err
		}}); err != nil {
			return err
		}
	}
	err := p.fetch(ctx)
	if errors.Is(err, errBehind) && p.result.step(StepCache).Name == "" {
		p.invalidate(ctx, p.ledger.Epoch) // its writer may have stopped short of that
	}
	if !p.result.Has(Changed, StepLedger, StepDocuments, StepAccess, StepCache) || p.result.Has(Failed, StepAccess) {
		return err
	}
	for began := time.Now(); err != nil && p.mayPass(err); err = p.fetch(ctx) {
		patience := settleTime
		if errors.Is(err, errBehind) && p.result.Has(Changed, StepCache) {
			patience = invalidationTime
		}
		if time.Since(began) > patience || !pause(ctx, 500*time.Millisecond) {
			break
		}
	}
	return err
}

func (r *Reconciler) servesItself() bool {
	_, serves := r.Host.(*Server)
	return serves
}

func (p *pass) isServed(ctx context.Context) bool {
	server, ok := p.Host.(*Server)
	return ok && server.isRunning(ctx)
}

// mayPass reports whether waiting could cure a failure.
func (p *pass) mayPass(err error) bool {
	return !errors.As(err, new(*issuer.UntrustedError)) && !errors.Is(err, errAllRevoked) && (!p.servesItself() && !p.needsDNSRecord() || !errors.Is(err, issuer.ErrUnreachable))
}

func (p *pass) trust() issuer.Trust {
	trust := issuer.Trust{CAs: p.IssuerCAs, Thumbprints: p.Thumbprints.List}
	if ca := p.ownCA(); ca != nil {
		trust.CAs = append(slices.Clone(trust.CAs), ca)
	}
	return trust
}

var errAllRevoked = errors.New("every key is revoked, so no token gets a role; give the cluster a new one")

// fetchPublic takes a JWKS with no keys as an answer, which it is after the last is revoked.
func (p *pass) fetchPublic(ctx context.Context) error {
	found, err := p.web.fetch(ctx, p.issuer(), p.trust())
	p.public, p.fetchErr, p.result.Checks.Issuer = nil, err, verdictOn(err)
	if errors.Is(err, issuer.ErrUnreachable) && p.isServed(ctx) {
		p.result.Checks.Issuer = Unknown
	}
	if errors.Is(err, keys.ErrEmpty) {
		p.public = &issuer.Published{JWKSURL: p.issuer().JWKSURL()}
	} else if err == nil {
		p.public = &found
	}
	return err
}

func (p *pass) fetch(ctx context.Context) error {
	err := p.fetchPublic(ctx)
	if want, _ := p.ledger.Published(); errors.Is(err, keys.ErrEmpty) && want.Len() == 0 && len(p.ledger.Revoked) > 0 {
		return errAllRevoked
	}
	if err != nil {
		return err
	}
	found := *p.public
	p.chains = found.Chains
	if thumbprint := found.Chains[len(found.Chains)-1].Thumbprint; thumbprint != "" {
		p.result.Thumbprint = thumbprint
	}
	if p.Host == nil {
		return p.compareWithSources(found)
	}
	return p.compareWithLedger(ctx, found)
}

func (p *pass) compareWithLedger(ctx context.Context, found issuer.Published) error {
	if found.JWKSURL != p.issuer().JWKSURL() {
		return fmt.Errorf("%s points to %s, so it is not the document that irsad wrote; check where --issuer-url leads, and any cache on the way", p.issuer().DiscoveryURL(), found.JWKSURL)
	}
	want, err := p.ledger.Published()
	if err != nil || found.Keys.Equal(want) {
		return err
	}
	// Another node may have added its key since.
	if stored, err := p.readLedger(ctx); err == nil && stored.usable() {
		if newer, err := stored.known.Published(); err == nil && found.Keys.Equal(newer) {
			return nil
		}
	}
	return fmt.Errorf("%s %w (lacking: %s; in excess: %s); check where --issuer-url leads, and any cache on the way",
		found.JWKSURL, errBehind, want.Without(found.Keys), found.Keys.Without(want))
}

// compareWithSources checks documents that someone else hosts. They may rightly
// hold more keys than this process sees, but never fewer.
func (p *pass) compareWithSources(found issuer.Published) error {
	p.result.JWKSURL = found.JWKSURL
	seen := p.view.seen
	if seen.Len() == 0 {
		p.warn(KeysUnchecked, fmt.Sprintf("with no cluster and no --key, nothing confirms that the issuer's keys (%s) are your cluster's", found.Keys))
		return nil
	}
	if lacking := seen.Without(found.Keys); lacking.Len() > 0 {
		return fmt.Errorf("%s lacks the cluster's keys (%s); publish them there, as `irsad render jwks` prints them, or check --issuer-url and --context", found.JWKSURL, lacking)
	}
	if excess := found.Keys.Without(seen); excess.Len() > 0 {
		p.warn(ForeignKey, fmt.Sprintf("%s holds keys that no source here shows (%s); whoever has one can take every role, so have them removed unless they are retired keys of this cluster", found.JWKSURL, excess))
	}
	return nil
}

// fromOutside is the command that finishes what a server could not check.
func (p *pass) fromOutside() string {
	command := "irsad apply --issuer-url " + shell.Quote(p.issuer().URL())
	if ca := p.ownCA(); ca != nil {
		command += " --thumbprint " + issuer.Thumbprint(ca)
	}
	command += config.AudienceFlags(p.Audiences)
	if p.Sources.Cluster == nil {
		command += " --no-cluster"
	} else {
		command += " --no-configmap"
	}
	return command
}
