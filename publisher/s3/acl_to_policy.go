package s3

import (
	"context"
	"time"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/publisher"
)

// dependsOnACL reports whether the documents are public by the ACLs that irsad gave them. If S3 does not say, the ledger decides.
func (s *site) dependsOnACL(ctx context.Context, decision publisher.Decision) bool {
	if decision.Next.Hosting.Access != ledger.ByACL || s.isMissing {
		return false
	}
	isByACL, err := s.bucket.IsPublicByACL(ctx)
	return isByACL || err != nil
}

// planACLToPolicy completes the plan of a pass that changes from --public-by acl to --public-by policy.
//
// Writes keep their ACL, and the ledger keeps saying ByACL, until irsad's statement is in the bucket policy.
// Otherwise a refused policy would let the next key change make the JWKS private, which stops every token.
func (s *site) planACLToPolicy(ctx context.Context, recorder *plan.Recorder, decision publisher.Decision,
	publication publisher.Publication,
) publisher.Publication {
	publication.Hosting.Access = ledger.ByACL
	if !decision.IsAmendment {
		step, access := s.planAccess(ctx, decision, ledger.ByPolicy)
		switch {
		case step.Err != nil || step.Status == plan.Skipped: // Nothing shows that the statement is there.
		case access.IsEmpty():
			publication.Hosting.Access = ledger.ByPolicy
		default:
			publication.Hosting = publication.Hosting.WithUnblocked(access.Unblock)
			step.Changes[0].Do = thenRecordByPolicy(step.Changes[0].Do, decision.Records)
		}
		// The documents are public already, so access need not wait for them.
		publication.After = []plan.Step{step}
	}
	s.prepareWrites(publication.Hosting.Access)
	publication.After = append(publication.After, s.PlanWrite(recorder, decision))
	return publication
}

func thenRecordByPolicy(applyAccess func(context.Context) error, records *state.Records) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := applyAccess(ctx); err != nil {
			return err
		}
		return records.Edit(ctx, state.Always(func(l ledger.Ledger, _ time.Time) ledger.Ledger {
			l.Hosting.Access = ledger.ByPolicy
			return l
		}))
	}
}
