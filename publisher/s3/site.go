package s3

import (
	"context"
	"fmt"

	"github.com/irsad/irsad/internal/aws/cdn"
	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/publisher"
)

// A site is the bucket as one pass found it.
type site struct {
	publisher.SiteDefaults
	publisher.Documents
	host *Publisher
	// bucket is this pass's own copy, which gains the way of access and the distribution as the pass finds them.
	bucket Bucket
	// isMissing is whether the bucket does not exist.
	isMissing bool
	// isUnnamed is whether the issuer's host name will be that of a distribution which does not exist yet.
	isUnnamed bool

	// distribution is the one that irsad manages. It is nil unless this pass has read it.
	distribution *cdn.Distribution
	// isDeploying is whether the distribution's settings have yet to reach every edge location.
	isDeploying bool
}

// Plan orders the steps so that no older object with a document's name is ever public: bucket, distribution, ledger, documents, access.
func (s *site) Plan(ctx context.Context, recorder *plan.Recorder, decision publisher.Decision) publisher.Publication {
	publication := decision.NewPublication()
	bucket := s.bucketStep()
	bucket.Err = s.checkClusterBucket(ctx, decision)
	if bucket.Err == nil {
		publication.Hosting, bucket.Err = s.chooseHosting(ctx, decision)
	}
	publication.Before = []plan.Step{bucket}
	if bucket.Err != nil {
		return publication
	}

	way := publication.Hosting.Access
	if way == ledger.ByPolicy && s.dependsOnACL(ctx, decision) {
		return s.planACLToPolicy(ctx, recorder, decision, publication)
	}
	s.prepareWrites(way)
	documents := s.PlanWrite(recorder, decision)
	publication.After = []plan.Step{documents}
	if decision.IsAmendment || way == ledger.Unmanaged {
		return publication
	}
	if way == ledger.ByCloudFront {
		publication.Before = append(publication.Before, s.distributionStep(ctx, decision))
		if s.distribution != nil {
			publication.Hosting.Distribution = s.distribution.ID
		}
		if s.bucket.DistributionARN == "" { // Without the distribution's ARN, no policy can admit it.
			return publication
		}
	}

	accessStep, access := s.planAccess(ctx, decision, way)
	if way == ledger.ByACL {
		// The bucket refuses documents with an ACL until it is ready for them, so access comes first.
		publication.After = []plan.Step{accessStep, retryingUntilPropagated(documents, access)}
		return publication
	}
	if way == ledger.ByPolicy && !access.IsEmpty() {
		publication.Hosting = publication.Hosting.WithUnblocked(access.Unblock)
	}
	publication.After = []plan.Step{documents, accessStep}
	return publication
}

func (s *site) bucketStep() plan.Step {
	name := "s3://" + s.bucket.Name
	step := plan.Step{Name: plan.StepBucket, Detail: name, PreparesHost: true}
	if s.isMissing {
		step.Changes = []plan.Change{{
			Action: plan.Create, Resource: "bucket", Name: name, Details: []string{"+ region " + s.bucket.Client.Options().Region},
			// The creation is never cancelled halfway, as a bucket without irsad's tag would look like someone else's.
			Do: func(ctx context.Context) error { return s.bucket.Create(context.WithoutCancel(ctx)) },
		}}
	}
	return step
}

// checkClusterBucket keeps a fleet's tenant from having a bucket created, or someone else's bucket made public, just by naming it.
func (s *site) checkClusterBucket(ctx context.Context, decision publisher.Decision) error {
	member := s.host.Member
	switch {
	case member == nil || member.BucketOf == "":
		return nil
	case s.isMissing:
		return fmt.Errorf("the bucket %s %w; Cluster API's AWS provider makes it", s.bucket.Name, kube.ErrNotYet)
	case !decision.IsFirst:
		return nil
	}
	belongsToCluster, err := s.bucket.IsManagedByClusterAPIFor(ctx, member.BucketOf)
	if err == nil && !belongsToCluster {
		return fmt.Errorf("the bucket %s lacks the tag that Cluster API's AWS provider puts on the bucket of the cluster %s; "+
			"check the AWSCluster's s3Bucket", s.bucket.Name, member.BucketOf)
	}
	return err
}

// retryingUntilPropagated has each write of a step try again while S3 still enforces a setting that access has just lifted.
func retryingUntilPropagated(step plan.Step, access Access) plan.Step {
	for i, change := range step.Changes {
		step.Changes[i].Do = func(ctx context.Context) error { return access.RetryUntilPropagated(ctx, change.Do) }
	}
	return step
}

// PlanEmptying writes the empty JWKS without a public ACL, unless it had one before irsad.
func (s *site) PlanEmptying(destroyed ledger.Ledger) []plan.Step {
	if s.isMissing {
		return nil
	}
	way := destroyed.Hosting.Access
	if way == ledger.ByACL && !destroyed.Hosting.Adopted {
		way = ledger.ByPolicy
	}
	s.prepareWrites(way)
	return s.Documents.PlanEmptying(destroyed)
}

// Describe spells out as flags what an adoption found, for the commands that read no ledger.
func (s *site) Describe(l ledger.Ledger, audiences []string) publisher.Description {
	var flags []string
	add := func(name, value string) {
		if value != "" {
			flags = append(flags, "--"+name+"="+value)
		}
	}
	add("issuer-url", s.bucket.Issuer.URL())
	add("bucket", s.bucket.Name)
	add("prefix", s.bucket.Prefix)
	add("region", s.bucket.Client.Options().Region)
	add("jwks-path", s.bucket.Issuer.JWKSPath())
	if l.Hosting.Access == ledger.ByCloudFront {
		flags = append(flags, "--cloudfront")
	} else {
		add("public-by", string(l.Hosting.Access))
		add("cloudfront-id", l.Hosting.Distribution)
	}
	for _, audience := range audiences {
		add("audience", audience)
	}

	description := publisher.Description{Settings: flags}
	if s.distribution != nil {
		description.Distribution = &publisher.Distribution{ID: s.distribution.ID, DomainName: s.distribution.DomainName, DNSRecord: s.dnsRecord()}
	}
	return description
}
