package s3

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/irsad/irsad/internal/aws/cdn"
	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher"
)

// BeginTeardown implements publisher.Publisher.
func (p *Publisher) BeginTeardown(ctx context.Context, recorder *plan.Recorder, options publisher.TeardownOptions) error {
	if options.DeleteBucket && p.Member != nil {
		return errors.New("a fleet's bucket is not one member's to delete; leave out --delete-bucket")
	}
	if p.Credentials == nil {
		return nil
	}
	_, err := session.Identify(ctx, recorder, p.Credentials)
	return err
}

// CheckRemovable implements publisher.Publisher.
func (p *Publisher) CheckRemovable(ctx context.Context, at publisher.Location) error {
	err := p.bucketFor(at.Issuer).CheckDeletable(ctx)
	if err != nil && !isNoSuchBucket(err) {
		return fmt.Errorf("%w; leave out --delete-bucket", err)
	}
	return nil
}

func isNoSuchBucket(err error) bool { return session.ErrorCode(err) == "NoSuchBucket" }

// A dismantling is one call of Dismantle.
type dismantling struct {
	publisher.Teardown
	host     *Publisher
	recorder *plan.Recorder
	bucket   Bucket
}

// Dismantle implements publisher.Publisher. It goes from the outside in: cache, access, distribution, bucket.
func (p *Publisher) Dismantle(ctx context.Context, recorder *plan.Recorder, teardown publisher.Teardown) error {
	iss, hosting := teardown.Location.Issuer, teardown.Ledger.Hosting
	if p.Member != nil { // Access and the CDN are the whole fleet's.
		if p.mayHaveStaleCache(recorder) {
			p.invalidate(ctx, recorder, iss, hosting, rand.Text())
		}
		return nil
	}

	d := dismantling{Teardown: teardown, host: p, recorder: recorder, bucket: p.bucketFor(iss)}
	var distribution *cdn.Distribution
	if d.mayHaveDistribution() {
		var err error
		distribution, err = p.findDistribution(ctx, iss, teardown.Ledger, false)
		if err != nil {
			recorder.Fail(plan.StepCloudFront, err)
			return err
		}
	}
	if distribution != nil {
		d.bucket.DistributionARN = distribution.ARN
	}
	hasCache := hosting.Distribution != "" && (distribution != nil || !d.mayHaveDistribution())
	if hasCache && p.mayHaveStaleCache(recorder) {
		p.invalidate(ctx, recorder, iss, hosting, rand.Text())
	}

	closed, err := d.closeAccess(ctx)
	if err == nil && d.mayHaveDistribution() {
		err = d.removeDistribution(ctx, p.distributionManager(iss), distribution, closed.isDistributionShared)
	}
	if err == nil {
		err = d.removeFormerDistributions(ctx, distribution)
	}
	if err != nil || closed.isBucketMissing {
		return err
	}
	return d.removeBucket(ctx)
}

func (d dismantling) hasLedger() bool { return d.Ledger.ID != "" }

// mayHaveDistribution goes by the settings if there is no ledger, as an interrupted first apply may have left a distribution.
func (d dismantling) mayHaveDistribution() bool {
	if d.hasLedger() {
		return d.Ledger.Hosting.Way == ledger.ByCloudFront
	}
	return d.host.Way != nil && *d.host.Way == ledger.ByCloudFront
}

type closedAccess struct {
	isBucketMissing bool
	// isDistributionShared is whether a statement that stays still admits the distribution.
	isDistributionShared bool
}

// closeAccess removes irsad's statement from the bucket's policy, and puts Block Public Access back.
func (d dismantling) closeAccess(ctx context.Context) (closed closedAccess, err error) {
	hosting, name := d.Ledger.Hosting, "s3://"+d.bucket.Name
	err = d.recorder.Attempt(ctx, func() error {
		access, isShared, err := d.bucket.PlanAccessRemoval(ctx, hosting.Unblocked)
		closed = closedAccess{isBucketMissing: isNoSuchBucket(err), isDistributionShared: isShared}
		step := plan.Step{Name: plan.StepAccess, Detail: "irsad has no statement for this issuer in " + name}
		switch {
		case closed.isBucketMissing:
			step.Detail = name + " does not exist"
		case session.IsAccessDenied(err) && (hosting.Way == ledger.ByOthers || hosting.Way == ledger.ByACL):
			step.Status = plan.Skipped
			step.Detail = "not checked: " + plan.Message(err)
		case err != nil:
			step.Err = err
		case !access.IsEmpty() && d.hasLedger():
			step.Changes = []plan.Change{accessChange(d.bucket, access, true)}
		case access.Withdraw != "":
			step.Status = plan.Skipped
			step.Detail = "the statement " + access.Withdraw + " stays with the documents"
			closed.isDistributionShared = true
		}
		return d.recorder.Do(ctx, step)
	})
	return closed, err
}

// removeDistribution also removes an origin access control that was left without a distribution. distribution may be nil.
func (d dismantling) removeDistribution(ctx context.Context, manager cdn.Manager, distribution *cdn.Distribution, isShared bool) error {
	if distribution != nil && isShared {
		d.recorder.Keepf("the distribution %s, which other documents in the bucket still use", distribution.ID)
		return nil
	}
	control, err := manager.Control(ctx)
	step := plan.Step{Name: plan.StepCloudFront, Detail: "irsad has no distribution for s3://" + manager.Bucket, Err: err}
	if distribution != nil {
		step.Changes = append(step.Changes, plan.Change{
			Action: plan.Delete, Resource: "distribution", Name: distribution.ID,
			Do: func(ctx context.Context) error { return d.disableAndDelete(ctx, manager, distribution.ID) },
		})
	}
	if distribution != nil && manager.Domain != "" {
		d.recorder.Warnf(plan.DanglingDNS, "remove the DNS record that leads %s to %s, and keep the domain for as long as any role names it",
			manager.Domain, distribution.DomainName)
	}
	if control != "" {
		step.Changes = append(step.Changes, plan.Change{
			Action: plan.Delete, Resource: "origin-access-control", Name: control,
			Do: func(ctx context.Context) error { return manager.DeleteControl(ctx, control) },
		})
	}
	return d.recorder.Do(ctx, step)
}

func (d dismantling) disableAndDelete(ctx context.Context, manager cdn.Manager, id string) error {
	found, err := manager.Find(ctx, id)
	if found != nil && found.IsEnabled() {
		err = manager.Disable(ctx, found)
	}
	if err != nil {
		return err
	}
	found, err = awaitDeployment(ctx, d.recorder, manager, id, "disabled")
	if found == nil || err != nil {
		return err
	}
	return manager.Delete(ctx, found)
}

// removeFormerDistributions deletes those that irsad created for URLs which the documents have left.
func (d dismantling) removeFormerDistributions(ctx context.Context, current *cdn.Distribution) error {
	for _, former := range d.Ledger.FormerIssuers {
		iss, err := issuer.New(former.URL, d.Location.Issuer.JWKSPath())
		if former.Distribution == "" || err != nil || current != nil && current.ID == former.Distribution {
			continue
		}
		if err := d.removeFormerDistribution(ctx, iss, former.Distribution); err != nil {
			return err
		}
	}
	return nil
}

func (d dismantling) removeFormerDistribution(ctx context.Context, iss issuer.Issuer, id string) error {
	manager := d.host.distributionManager(iss)
	distribution, err := manager.Find(ctx, id)
	var isShared bool
	if distribution != nil {
		bucket := d.host.bucketFor(iss)
		bucket.DistributionARN = distribution.ARN
		_, isShared, err = bucket.PlanAccessRemoval(ctx, nil)
	}
	switch {
	case session.IsAccessDenied(err):
		d.recorder.Keepf("the distribution %s of the former URL %s, which these permissions do not cover", id, iss.URL())
		return nil
	case err != nil && !isNoSuchBucket(err):
		d.recorder.Fail(plan.StepCloudFront, err)
		return err
	}
	return d.removeDistribution(ctx, manager, distribution, isShared)
}

func (d dismantling) removeBucket(ctx context.Context) error {
	if !d.DeleteBucket {
		d.recorder.Keepf("the bucket %s: whoever claimed its name could take every role that a provider still leads to", d.bucket.Name)
		if d.Ledger.Hosting.Way == ledger.ByACL {
			d.recorder.Keepf("the bucket's settings for ACLs, on which other objects may depend")
		}
		return nil
	}
	remove := func(ctx context.Context) error {
		if err := d.CheckNameMayBeFreed(ctx); err != nil {
			return err
		}
		return d.bucket.Delete(ctx)
	}
	name := "s3://" + d.bucket.Name
	return d.recorder.Do(ctx, plan.Step{Name: plan.StepBucket, Detail: name, Changes: []plan.Change{{
		Action: plan.Delete, Resource: "bucket", Name: name, Details: []string{"- the ledger, the JWKS, and the hold on the name"}, Do: remove,
	}}})
}
