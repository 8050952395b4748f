package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/publisher"
)

// planAccess returns the step that makes the documents readable, and the changes to the bucket that the step will make.
func (s *site) planAccess(ctx context.Context, decision publisher.Decision, way ledger.Access) (plan.Step, Access) {
	step := plan.Step{Name: plan.StepAccess, Detail: state.DescribeAccess(way), ContinuesOnError: true}
	access, err := s.readAccess(ctx, decision)
	switch {
	case session.IsAccessDenied(err) && !decision.IsFirst:
		// Credentials for the objects alone are enough, for as long as the read-back succeeds.
		return plan.Step{Name: plan.StepAccess, Status: plan.Skipped, Detail: "not checked: " + plan.Message(err)}, Access{}
	case err != nil:
		step.Err = withAccessAdvice(err, way)
		return step, Access{}
	case !access.IsEmpty():
		change := accessChange(s.bucket, access, !s.isMissing)
		change.Do = decision.Records.UnlessDestroyed(change.Do)
		step.Changes = []plan.Change{change}
	}
	return step, access
}

func (s *site) readAccess(ctx context.Context, decision publisher.Decision) (Access, error) {
	if s.isMissing {
		s.host.Memory.inspections.notePolicy(false)
		return s.bucket.NewBucketAccess(), nil
	}
	access, err := s.bucket.PlanAccess(ctx, s.host.AllowPublicPolicy)
	if err != nil {
		return access, err
	}
	s.host.Memory.inspections.notePolicy(access.ExposesLedger)
	if !decision.IsFirst || s.host.Encryption != BucketDefault {
		return access, nil
	}
	if err := s.bucket.CheckDefaultEncryption(ctx); err != nil {
		return access, fmt.Errorf("%w; leave out --encryption, so that irsad's objects get SSE-S3, "+
			"or use --cloudfront with a KMS key of your own", err)
	}
	return access, nil
}

func withAccessAdvice(err error, way ledger.Access) error {
	switch {
	case errors.Is(err, ErrBlocked) && way == ledger.ByACL:
		return fmt.Errorf("%w; --allow-public-policy allows changing that, after which every ACL in the bucket counts, old public ones too", err)
	case errors.Is(err, ErrBlocked):
		return fmt.Errorf("%w; --allow-public-policy allows turning that off, after which the two documents are public and nothing else", err)
	case errors.Is(err, ErrWildcard):
		return fmt.Errorf("%w; let irsad create a bucket, or choose a --prefix under which nothing else is kept "+
			"and pass --allow-public-policy", err)
	case errors.Is(err, ErrRewritten):
		return fmt.Errorf("%w; use a bucket of its own, or pass --public-by acl. "+
			"Cluster API also deletes this bucket once it is empty, which irsad's objects prevent", err)
	case session.IsAccessDenied(err):
		return fmt.Errorf("%w. If someone else makes the documents readable, pass --public-by none", err)
	}
	return err
}

func accessChange(bucket Bucket, access Access, bucketExists bool) plan.Change {
	return plan.Change{
		Action: plan.CreateOrUpdate(bucketExists), Resource: "bucket-access", Name: "s3://" + bucket.Name,
		Details: describeAccessChange(bucket, access),
		Do:      func(ctx context.Context) error { return bucket.ApplyAccess(ctx, access) },
	}
}

func describeAccessChange(bucket Bucket, access Access) (details []string) {
	if len(access.Unblock) > 0 {
		details = append(details, "- Block Public Access: "+strings.Join(access.Unblock, ", "))
	}
	if access.EnableACLs {
		details = append(details, "~ object ownership BucketOwnerPreferred, which enables ACLs")
	}
	for _, key := range access.Grant {
		details = append(details, "+ ACL public-read on "+key)
	}
	if access.PutSid != "" {
		reader := "anyone"
		if bucket.DistributionARN != "" {
			reader = "the distribution"
		}
		readable := Bucket{Prefix: cmp.Or(bucket.FleetPrefixPattern, bucket.Prefix), Issuer: bucket.Issuer}
		details = append(details,
			fmt.Sprintf("+ policy statement %s: %s may read %s and %s", access.PutSid, reader, readable.DiscoveryKey(), readable.JWKSKey()))
	}
	for _, sid := range access.Supersedes {
		details = append(details, "- policy statement "+sid+", of the former URL")
	}
	if access.RemoveSid != "" {
		details = append(details, "- policy statement "+access.RemoveSid)
	}
	if len(access.Block) > 0 {
		details = append(details, "+ Block Public Access: "+strings.Join(access.Block, ", "))
	}
	return details
}
