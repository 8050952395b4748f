package reconcile

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/readback"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
	"github.com/irsad/irsad/publisher"
)

var errAllRevoked = errors.New("every key is revoked, so no token gets a role; give the cluster a new one")

// readBack fetches the documents as STS would. Only that proves them published.
func (p *pass) readBack(ctx context.Context, published publishResult) (result readback.Result) {
	step := plan.Step{Name: plan.StepReadBack}
	if published.hasPendingChanges {
		if !published.isHostPending {
			_ = p.fetchAndCompare(ctx, published.site, &result) // The plan needs only the thumbprint.
		}
		result.Status = plan.Pending
		p.recorder.Record(plan.Step{Name: plan.StepReadBack, Status: plan.Pending, Detail: "once the documents are published"})
		return result
	}

	err := published.settleErr
	if err == nil {
		err = p.awaitVisible(ctx, published.site, p.recorder.HasWritten, func() error {
			return p.fetchAndCompare(ctx, published.site, &result)
		})
	}
	switch {
	case err == nil:
		step.Status = plan.OK
		step.Detail = p.Issuer().URL() + " answers anonymously, with the right keys"
		result.WarnOfChains(p.recorder)
	case result.Verdict == readback.Unknown:
		step.Status = plan.Skipped
		step.Detail = "irsad cannot reach its own public URL"
		p.recorder.Warnf(plan.OwnURLUnreachable, "%s (%v); many networks do not route a host's public address back to it", step.Detail, err)
	case readback.IsAnotherIrsad(err) && p.Keeper.IsServed:
		step.Err = p.anotherIrsadAnswers()
	default:
		step.Err = withAdvice(err, published.site.Advice(p.recorder, p.records.Ledger, err))
	}
	p.recorder.Record(step)
	result.Status = p.recorder.Status(plan.StepReadBack)
	return result
}

// withAdvice appends advice to err, with the punctuation that suits either a clause or whole sentences.
func withAdvice(err error, advice string) error {
	switch {
	case advice == "":
		return err
	case strings.IndexFunc(advice, unicode.IsUpper) == 0 && strings.HasSuffix(advice, "."):
		return fmt.Errorf("%w. %s", err, advice)
	}
	return fmt.Errorf("%w; %s", err, advice)
}

// awaitVisible gives writes time to show at the issuer URL. It repeats check until that succeeds or the host's timeout has passed.
// If isWriteExpected is false, there is nothing to wait for, and it checks only once.
func (p *pass) awaitVisible(ctx context.Context, site publisher.Site, isWriteExpected func() bool, check func() error) error {
	firstFailure := sync.OnceValue(time.Now)
	var err error
	isOver := func(context.Context) (bool, error) {
		err = check()
		if err == nil || errors.As(err, new(*issuer.UntrustedError)) || errors.Is(err, errAllRevoked) {
			return true, nil
		}
		timeout := site.ReadBackTimeout(ctx, p.recorder, p.records.Ledger, err)
		return !isWriteExpected() || time.Since(firstFailure()) >= timeout, nil
	}
	_ = wait.PollUntilContextCancel(ctx, 500*time.Millisecond, true, isOver) // The last check's error says more than a cancellation.
	return err
}

// fetch gets the public documents into result. A JWKS with no keys counts as an answer, as revoking the last key leaves one.
func (p *pass) fetch(ctx context.Context, result *readback.Result) error {
	public, err := p.Client().Fetch(ctx, p.Issuer())
	result.Public = nil
	result.FetchErr = err
	result.Verdict = readback.VerdictOn(err)
	server, isServer := p.Publisher.(publisher.Server)
	switch {
	case err == nil:
		result.Public = &public
	case errors.Is(err, keys.ErrEmpty):
		result.Public = &issuer.Published{JWKSURL: p.Issuer().JWKSURL()}
	case errors.Is(err, issuer.ErrUnreachable) && isServer && server.IsListening(ctx):
		result.Verdict = readback.Unknown
	}
	return err
}

func (p *pass) fetchAndCompare(ctx context.Context, site publisher.Site, result *readback.Result) error {
	err := p.fetch(ctx, result)
	wanted, _ := p.records.Ledger.Published() // It was checked when it was made.
	if errors.Is(err, keys.ErrEmpty) && wanted.Len() == 0 && len(p.records.Ledger.Revoked) > 0 {
		return errAllRevoked
	}
	if err != nil {
		return err
	}
	result.Chains = result.Public.Chains
	if verifier, isExternal := site.(publisher.Verifier); isExternal {
		return verifier.Verify(p.recorder, *result.Public, p.view.Seen)
	}
	return p.compareWithLedger(ctx, *result.Public, wanted)
}

func (p *pass) compareWithLedger(ctx context.Context, public issuer.Published, wanted keys.Set) error {
	const advice = "check where --issuer-url leads, and any cache on the way"
	if public.JWKSURL != p.Issuer().JWKSURL() {
		return fmt.Errorf("%s points to %s, so it is not the document that irsad wrote; %s", p.Issuer().DiscoveryURL(), public.JWKSURL, advice)
	}
	if public.Keys.Equal(wanted) || p.matchesLatestLedger(ctx, public.Keys) {
		return nil
	}
	return fmt.Errorf("%s %w (lacking: %s; in excess: %s); %s",
		public.JWKSURL, readback.ErrStale, wanted.Without(public.Keys), public.Keys.Without(wanted), advice)
}

// matchesLatestLedger reads the ledger again, as another node may have added its key meanwhile.
func (p *pass) matchesLatestLedger(ctx context.Context, public keys.Set) bool {
	stored, err := p.Keeper.Read(ctx)
	if err != nil || !stored.IsUsable() {
		return false
	}
	latest, err := stored.Known.Published()
	return err == nil && public.Equal(latest)
}
