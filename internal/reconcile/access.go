package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/publisher/s3"
)

func describeWay(way ledger.Way) string {
	switch way {
	case ledger.ByACL:
		return "public read of the two documents, by their ACLs"
	case ledger.ByCloudFront:
		return "read of the two documents by the distribution alone"
	case ledger.ByOthers:
		return "access to the documents is left as it is"
	}
	return "public read of the two documents, by bucket policy"
}

func (s *bucketSite) accessStep(ctx context.Context, p *pass, d *decision) Step {
	way := d.next.Hosting.Way
	step := Step{Name: StepAccess, Detail: describeWay(way), isAside: true}
	access := s.NewBucketAccess()
	if !s.missing {
		access, step.err = s.PlanAccess(ctx, s.AllowPublicPolicy)
	}
	if step.err == nil {
		p.policyShowsLedger = &access.ShowsSource
	}
	if step.err == nil && d.isFirst && !s.missing && s.Encryption == config.BucketDefault {
		if err := s.CheckDefaultEncryption(ctx); err != nil {
			step.err = fmt.Errorf("%w; leave out --encryption, so that irsad's objects get SSE-S3, or use --cloudfront with a KMS key of your own", err)
		}
	}
	switch {
	case errors.Is(step.err, s3.ErrBlocked) && way == ledger.ByACL:
		step.err = fmt.Errorf("%w; --allow-public-policy allows changing that, after which every ACL in the bucket counts, old public ones too", step.err)
	case errors.Is(step.err, s3.ErrBlocked):
		step.err = fmt.Errorf("%w; --allow-public-policy allows turning that off, after which the two documents are public and nothing else", step.err)
	case errors.Is(step.err, s3.ErrWildcard):
		step.err = fmt.Errorf("%w; let irsad create a bucket, or choose a --prefix under which nothing else is kept and pass --allow-public-policy", step.err)
	case errors.Is(step.err, s3.ErrRewritten):
		step.err = fmt.Errorf("%w; use a bucket of its own, or pass --public-by acl. Cluster API also deletes this bucket once it is empty, which irsad's objects prevent", step.err)
	case session.ErrorCode(step.err) == "AccessDenied" && d.isFirst:
		step.err = fmt.Errorf("%w. If someone else makes the documents readable, pass --public-by none", step.err)
	case session.ErrorCode(step.err) == "AccessDenied":
		// Credentials for the objects alone are enough while the read-back succeeds.
		return Step{Name: StepAccess, Status: Skipped, Detail: "not checked: " + plan.Message(step.err)}
	}
	if step.err != nil || access.IsEmpty() {
		return step
	}
	if way == ledger.ByPolicy {
		d.next.Hosting = d.next.Hosting.WithUnblocked(access.Unblock)
	}
	s.access = access
	change := s.accessChange(access)
	change.do = p.unlessLeaving(change.do)
	step.Changes = []Change{change}
	return step
}

func (s *bucketSite) accessChange(access s3.Access) Change {
	var details []string
	if len(access.Unblock) > 0 {
		details = append(details, "- Block Public Access: "+strings.Join(access.Unblock, ", "))
	}
	if access.EnableACLs {
		details = append(details, "~ object ownership BucketOwnerPreferred, which enables ACLs")
	}
	for _, key := range access.Grant {
		details = append(details, "+ ACL public-read on "+key)
	}
	if reader := "anyone"; access.Statement != "" {
		if s.DistributionARN != "" {
			reader = "the distribution"
		}
		opened := s3.Bucket{Prefix: cmp.Or(s.Siblings, s.Prefix), Issuer: s.Issuer}
		details = append(details, fmt.Sprintf("+ policy statement %s: %s may read %s and %s", access.Statement, reader, opened.DiscoveryKey(), opened.JWKSKey()))
	}
	for _, sid := range access.Supersedes {
		details = append(details, "- policy statement "+sid+", of the former URL")
	}
	if access.Withdraw != "" {
		details = append(details, "- policy statement "+access.Withdraw)
	}
	if len(access.Block) > 0 {
		details = append(details, "+ Block Public Access: "+strings.Join(access.Block, ", "))
	}
	return Change{
		Action: actionFor(!s.missing), Resource: "bucket-access", Name: "s3://" + s.Name, Details: details,
		do: func(ctx context.Context) error { return s.ApplyAccess(ctx, access) },
	}
}
