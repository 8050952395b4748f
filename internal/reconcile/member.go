package reconcile

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/keys"
)

// A Member is what sets an issuer in a fleet apart.
type Member struct {
	// UID is that of the Cluster object, or "" if that is gone. A move gives the same cluster another.
	UID string
	// Identity names the credentials in AWS, for a teardown to find them when the Cluster no longer can.
	Identity string
	// Reach returns the account of a recorded identity.
	Reach func(ctx context.Context, identity string) (Account, error)
	// Enrol is asked before an issuer begins, and may refuse. Without take, it writes nothing.
	Enrol func(ctx context.Context, take bool) error
	// Strike frees that place.
	Strike func(context.Context) error

	Census        *iam.Census
	ProviderQuota int
}

// A Continuity is what one pass hands the next, where each has a Reconciler of its own.
type Continuity struct {
	proof  ledger.Proof
	memory *memory
}

// Continuity holds no client, and no credentials.
func (r *Reconciler) Continuity() Continuity { return Continuity{r.proof, r.memory} }

// IsProven reports whether a pass has shown that these sources are the issuer's owner.
func (c Continuity) IsProven() bool { return c.proof.Holds() }

// Resume takes a zero Continuity for a fresh start.
func (r *Reconciler) Resume(c Continuity) {
	if c.memory != nil {
		r.proof, r.memory = c.proof, c.memory
	}
}

// checkOfCluster keeps a tenant from having a bucket made, or another's opened, by naming it.
func (s *bucketSite) checkOfCluster(ctx context.Context, d *decision) error {
	switch {
	case s.OfCluster == "" || !s.missing && !d.isFirst:
		return nil
	case s.missing:
		return fmt.Errorf("the bucket %s %w; Cluster API's AWS provider makes it", s.Name, kube.ErrNotYet)
	}
	isKept, err := s.IsKeptFor(ctx, s.OfCluster)
	if err == nil && !isKept {
		err = fmt.Errorf("the bucket %s lacks the tag that Cluster API's AWS provider gives that of the cluster %s; check the AWSCluster's s3Bucket", s.Name, s.OfCluster)
	}
	return err
}

// memberUID is "" outside a fleet, and for a Cluster that is gone.
func (r *Reconciler) memberUID() string {
	if r.Member == nil {
		return ""
	}
	return r.Member.UID
}

// inherit gives a new Cluster the name of one that was torn down, and none of its keys.
func (p *pass) inherit(l ledger.Ledger) (ledger.Ledger, error) {
	if p.view.seen.Len() == 0 {
		return l, errStopped // The keys step has said why.
	}
	p.hasRevived = true
	if len(l.ProviderARNs()) == 0 { // Otherwise an identity still leads to a provider that the teardown left.
		l.Member.Identities = nil
	}
	return p.claim(l.Revive(), keys.Set{})
}

// withMember records the identity of a Cluster that has shown itself to be the owner.
func (p *pass) withMember(l ledger.Ledger) ledger.Ledger {
	if p.memberUID() != "" && p.result.Done(StepAWS) {
		return l.WithIdentity(p.Member.Identity)
	}
	return l
}

// enrol asks for a place for an issuer that begins, and with take set, takes it.
func (p *pass) enrol(ctx context.Context, d decision, take bool) error {
	if p.Member == nil || d.stored.usable() && !d.stored.Destroyed.IsSet() {
		return nil
	}
	return p.Member.Enrol(ctx, take)
}

// recordIdentity comes once the credentials are known to work, and before they make a provider.
func (p *pass) recordIdentity(ctx context.Context) error {
	if p.Member == nil || p.result.Has(Pending, StepLedger) {
		return nil
	}
	var details []string
	if !slices.Contains(p.ledger.Member.Identities, p.Member.Identity) {
		details = []string{"+ identity " + p.Member.Identity}
	}
	former := p.formerIdentities(ctx)
	for _, identity := range former {
		details = append(details, "- identity "+identity)
	}
	return p.recordChange(ctx, details, func(l ledger.Ledger, _ time.Time) ledger.Ledger { return l.WithIdentity(p.Member.Identity, former...) })
}

// formerIdentities lead to the same provider as the present one. They are often deleted next, and would then hold up the teardown.
func (p *pass) formerIdentities(ctx context.Context) []string {
	ctx, cancel := context.WithTimeout(ctx, accountTime)
	defer cancel()
	return slices.DeleteFunc(slices.Clone(p.ledger.Member.Identities), func(identity string) bool {
		if identity == p.Member.Identity {
			return true
		}
		other, err := p.Member.Reach(ctx, identity)
		return err != nil || other.ProviderARN(p.issuer().Name()) != p.result.ProviderARN
	})
}

// warnOfQuota speaks only to the pass that takes a place, or every member would.
func (p *pass) warnOfQuota(ctx context.Context, provider iam.Provider, wasMissing bool) {
	parsed, err := arn.Parse(provider.ARN)
	if p.Member == nil || !wasMissing || err != nil {
		return
	}
	added := 0
	if p.result.Has(Changed, StepProvider) {
		added = 1
	}
	if count, quota := p.Member.Census.Count(ctx, provider.Client, parsed.AccountID, added), p.Member.ProviderQuota; 5*count >= 4*quota {
		p.warn(ProviderQuota, fmt.Sprintf("the account %s has %d OIDC providers, of the %d in --provider-quota; ask AWS for more, up to 700, and raise that setting. `irsad audit` finds unused ones", parsed.AccountID, count, quota))
	}
}

// CheckNoKeysHosted is for a member with no ledger. That may have been lost, and the issuer still be trusted.
func (r *Reconciler) CheckNoKeysHosted(ctx context.Context) error {
	p := r.newPass(planChange, func(Step) {})
	if p.servesItself() { // from the ledger
		return nil
	}
	site, ok := r.Host.read(ctx, p)
	if !ok {
		return p.result.Err()
	}
	if hosted := site.jwks(); hosted.keys.Len() > 0 {
		return fmt.Errorf("%s still has keys, but there is no ledger to say which accounts trust it; restore %s, or delete the providers and that document yourself", hosted.where, r.Ledger)
	}
	return nil
}

// strike frees a member's place once nothing of it is trusted.
func (t *teardown) strike(ctx context.Context) {
	if t.Member == nil || t.result.Err() != nil {
		return
	}
	if _, err := t.execute(ctx, Change{do: t.Member.Strike}); err != nil {
		t.fail(StepLedger, err)
	}
}
