package s3

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/irsad/irsad/internal/aws/cdn"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/readback"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher"
)

// invalidationTime is how long the read-back waits for an invalidation to show.
const invalidationTime = 2 * time.Minute

// Settle implements publisher.Site. It waits for the distribution to be deployed before anything fetches from it,
// because resolvers cache the absence of a name that was looked up too early.
func (s *site) Settle(ctx context.Context, recorder *plan.Recorder, l ledger.Ledger, force bool) error {
	if force || s.host.mayHaveStaleCache(recorder) {
		s.host.invalidate(ctx, recorder, s.bucket.Issuer, l.Hosting, rand.Text())
	}
	if !s.isDeploying {
		return nil
	}
	return recorder.DoUnlisted(ctx, func(ctx context.Context) error {
		_, err := awaitDeployment(ctx, recorder, s.host.distributionManager(s.bucket.Issuer), s.distribution.ID, "deployed")
		return err
	})
}

func (p *Publisher) mayHaveStaleCache(recorder *plan.Recorder) bool {
	documents := recorder.Report().Step(plan.StepDocuments)
	writes := documents.Changes
	// Nothing of a fleet's new member is cached yet, and CloudFront charges for each path.
	isNewMember := p.Member != nil && len(writes) == 2 && writes[0].Action == plan.Create && writes[1].Action == plan.Create
	return documents.Status.HasChanges() && !isNewMember
}

// ReadBackTimeout implements publisher.Site. It purges a stale JWKS, because its writer may have stopped between the write and the purge.
func (s *site) ReadBackTimeout(ctx context.Context, recorder *plan.Recorder, l ledger.Ledger, err error) time.Duration {
	isStale := errors.Is(err, readback.ErrStale)
	if isStale && recorder.Status(plan.StepCache) == "" {
		reference := l.Epoch // A daemon pays for only one purge for each set of keys.
		if l.Destroyed.IsSet() {
			reference = rand.Text() // A person is running the teardown again, because the last purge was not enough.
		}
		s.host.invalidate(ctx, recorder, s.bucket.Issuer, l.Hosting, reference)
	}
	cache := recorder.Status(plan.StepCache)
	switch {
	case recorder.Status(plan.StepAccess) == plan.Failed, isStale && cache == plan.Failed:
		return 0
	case errors.Is(err, issuer.ErrUnreachable) && s.dnsRecord() != "": // The user has yet to add the record.
		return 0
	case isStale && cache == plan.Changed:
		return invalidationTime
	}
	return publisher.SettleTime
}

// invalidate runs the step "cache". After a failure, the old documents stay cached until their max-age.
// reference is the invalidation's CallerReference. CloudFront ignores a request that repeats one.
func (p *Publisher) invalidate(ctx context.Context, recorder *plan.Recorder, iss issuer.Issuer, hosting ledger.Hosting, reference string) {
	if hosting.Distribution == "" && hosting.Access != ledger.ByCloudFront {
		return
	}
	paths := []string{iss.Path() + "/" + issuer.DiscoveryPath, iss.Path() + "/" + iss.JWKSPath()}
	purge := func(ctx context.Context) error {
		// A daemon cancels a pass when a new key arrives, but this pass's documents are written already.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		return cdn.Invalidate(ctx, p.CDN.Client, hosting.Distribution, reference, paths)
	}
	step := plan.Step{Name: plan.StepCache, Detail: "the two documents, in the distribution " + hosting.Distribution}
	step.Changes = []plan.Change{{
		Action: plan.Create, Resource: "invalidation", Name: iss.Hostname(), Details: []string{"+ " + paths[0], "+ " + paths[1]}, Do: purge,
	}}
	_ = recorder.Do(ctx, step) // The report has the failure, and the pass goes on.
}
