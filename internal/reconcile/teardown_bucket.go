package reconcile

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/irsad/irsad/internal/aws/cdn"
	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/issuer"
)

// at returns a copy for an issuer whose address is known.
func (b *Bucket) at(iss issuer.Issuer) *Bucket {
	located := *b
	located.Issuer = iss
	return &located
}

// checkAccountedFor keeps the bucket of a JWKS whose ledger, and so whose further accounts, these settings do not lead to.
func (t *teardown) checkAccountedFor(ctx context.Context, bucket *Bucket) error {
	if t.hasLedger() {
		return nil
	}
	jwks := bucket.Document(bucket.at(t.issuer()).JWKSKey(), s3store.Exposure{})
	switch stored, err := jwks.Read(ctx); {
	case errors.Is(err, store.ErrNoBucket):
		return nil
	case err != nil || !stored.Exists:
		return err
	}
	return fmt.Errorf("%s exists, but there is no ledger at %s to say which accounts trust it; pass the --state that it was written with, or leave out --delete-bucket", jwks, t.Ledger)
}

// emptyingSteps writes the empty JWKS with no public ACL, unless it had one before irsad.
func (s *bucketSite) emptyingSteps(destroyed ledger.Ledger) []Step {
	if s.missing {
		return nil
	}
	way := destroyed.Hosting.Way
	if way == ledger.ByACL && !destroyed.Hosting.Adopted {
		way = ledger.ByPolicy
	}
	s.expose(way)
	return []Step{s.emptyingStep(destroyed)}
}

// dismantle takes away what made the documents readable, and reports whether all went well.
func (t *teardown) dismantle(ctx context.Context, bucket *Bucket) bool {
	s := &bucketSite{Bucket: *bucket.at(t.issuer())}
	hosting := t.ledger.Hosting
	// With no ledger, the settings may still lead to a distribution that an interrupted apply left.
	hasFront := hosting.Way == ledger.ByCloudFront || !t.hasLedger() && s.Way != nil && *s.Way == ledger.ByCloudFront
	var distribution *cdn.Distribution
	if hasFront {
		var err error
		if distribution, err = s.findDistribution(ctx, t.Reconciler, t.ledger); err != nil {
			t.fail(StepCloudFront, err)
			return false
		}
		if distribution != nil {
			s.DistributionARN = distribution.ARN
		}
	}
	if hosting.Distribution != "" && (!hasFront || distribution != nil) && (t.result.Has(Changed, StepDocuments) || t.result.Has(Pending, StepDocuments)) {
		t.invalidate(ctx, rand.Text())
	}

	var isShared bool
	err := t.untilSettled(ctx, func() error {
		access, shared, err := s.PlanClosure(ctx, hosting.Unblocked)
		step := Step{Name: StepAccess, Detail: "irsad has no statement for this issuer in s3://" + s.Name, err: err}
		switch code := session.ErrorCode(err); {
		case code == "NoSuchBucket":
			s.missing, step.err, step.Detail = true, nil, "s3://"+s.Name+" does not exist"
		case code == "AccessDenied" && (hosting.Way == ledger.ByOthers || hosting.Way == ledger.ByACL):
			step.Status, step.err, step.Detail = Skipped, nil, "not checked: "+plan.Message(err)
		case err == nil && !access.IsEmpty() && t.hasLedger():
			step.Changes = []Change{s.accessChange(access)}
		case err == nil && access.Withdraw != "":
			step.Status, step.Detail, shared = Skipped, "the statement "+access.Withdraw+" stays with the documents", true
		}
		isShared = shared
		return t.carryOut(ctx, step)
	})
	if err != nil || hasFront && !t.removeFront(ctx, s.front(), distribution, isShared) {
		return false
	}
	return t.removeFormerFronts(ctx, s, distribution) && (s.missing || t.removeBucket(ctx, s))
}

func (t *teardown) removeFront(ctx context.Context, front cdn.Front, distribution *cdn.Distribution, isShared bool) bool {
	if distribution != nil && isShared {
		t.keep("the distribution %s, which other documents in the bucket still use", distribution.ID)
		return true
	}
	control, err := front.Control(ctx)
	step := Step{Name: StepCloudFront, Detail: "irsad has no distribution for s3://" + front.Bucket, err: err}
	if distribution != nil {
		step.Changes = append(step.Changes, Change{
			Action: Delete, Resource: "distribution", Name: distribution.ID,
			do: func(ctx context.Context) error { return t.deleteDistribution(ctx, front, distribution.ID) },
		})
		if front.Domain != "" {
			t.warn(DanglingDNS, fmt.Sprintf("remove the DNS record that leads %s to %s, and keep the domain for as long as any role names it", front.Domain, distribution.DomainName))
		}
	}
	if control != "" {
		step.Changes = append(step.Changes, Change{
			Action: Delete, Resource: "origin-access-control", Name: control,
			do: func(ctx context.Context) error { return front.DeleteControl(ctx, control) },
		})
	}
	return t.carryOut(ctx, step) == nil
}

func (t *teardown) deleteDistribution(ctx context.Context, front cdn.Front, id string) error {
	found, err := front.Find(ctx, id)
	if found != nil && found.IsEnabled() {
		err = front.Disable(ctx, found)
	}
	if err == nil {
		found, err = t.awaitDeployment(ctx, front, id, "disabled")
	}
	if found == nil || err != nil {
		return err
	}
	return front.Delete(ctx, found)
}

func (t *teardown) removeBucket(ctx context.Context, s *bucketSite) bool {
	if !t.DeleteBucket {
		t.keep("the bucket %s: whoever claimed its name could take every role that a provider still leads to", s.Name)
		if t.ledger.Hosting.Way == ledger.ByACL {
			t.keep("the bucket's settings for ACLs, on which other objects may depend")
		}
		return true
	}
	remove := func(ctx context.Context) error {
		if err := t.checkNameMayBeFreed(ctx); err != nil {
			return err
		}
		return s.Delete(ctx)
	}
	return t.carryOut(ctx, Step{Name: StepBucket, Detail: "s3://" + s.Name, Changes: []Change{{
		Action: Delete, Resource: "bucket", Name: "s3://" + s.Name, Details: []string{"- the ledger, the JWKS, and the hold on the name"}, do: remove,
	}}}) == nil
}

// checkNameMayBeFreed is the last look: the ledger must have the mark, and no record of a provider.
func (t *teardown) checkNameMayBeFreed(ctx context.Context) error {
	if !t.hasLedger() {
		return nil
	}
	stored, err := t.readLedger(ctx)
	if err == nil {
		err = t.checkStillLeaving(stored.known)
	}
	if arns := stored.known.ProviderARNs(); err == nil && len(arns) > 0 {
		return fmt.Errorf("the bucket stays, as another irsad may be creating %s just now; run this again in two minutes", joinAnd(arns))
	}
	return err
}

// removeFormerFronts deletes the distributions that irsad made for URLs which the documents have left.
func (t *teardown) removeFormerFronts(ctx context.Context, s *bucketSite, current *cdn.Distribution) bool {
	for _, former := range t.ledger.FormerIssuers {
		iss, err := issuer.New(former.URL, t.issuer().JWKSPath())
		if former.Distribution == "" || err != nil || current != nil && current.ID == former.Distribution {
			continue
		}
		old := s.at(iss)
		distribution, err := old.front().Find(ctx, former.Distribution)
		var isShared bool
		if distribution != nil {
			old.DistributionARN = distribution.ARN
			_, isShared, err = old.PlanClosure(ctx, nil)
		}
		switch {
		case session.IsAccessDenied(err):
			t.keep("the distribution %s of the former URL %s, which these permissions do not cover", former.Distribution, former.URL)
		case err != nil && session.ErrorCode(err) != "NoSuchBucket":
			t.fail(StepCloudFront, err)
			return false
		case !t.removeFront(ctx, old.front(), distribution, isShared):
			return false
		}
	}
	return true
}
