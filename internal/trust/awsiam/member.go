package awsiam

import (
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/trust"
)

// A Member holds the settings that only a fleet's member has. Its credentials come from one of Cluster API's identities.
type Member struct {
	// HasCluster is false if the Cluster object is gone or was not read. The ledger then says which identities had a provider.
	HasCluster bool
	// Identity names the Cluster's credentials, so that a teardown can find them after the Cluster is deleted.
	Identity string
	// AccountOf returns the account of an identity that the ledger names.
	AccountOf func(ctx context.Context, identity string) (Account, error)

	// Counter counts each account's providers, for the warning that ProviderQuota is near.
	Counter       *iam.ProviderCounter
	ProviderQuota int
}

// recordIdentity writes the member's identity into the ledger.
// Call it once the credentials are known to work, and before they create a provider.
func (r *Registrar) recordIdentity(ctx context.Context, request trust.Request, providerARN string) error {
	if r.Member == nil || request.Records.IsPlanned() {
		return nil
	}
	var details []string
	if !slices.Contains(request.Records.Ledger.Member.Identities, r.Member.Identity) {
		details = []string{"+ identity " + r.Member.Identity}
	}
	superseded := r.supersededIdentities(ctx, request, providerARN)
	for _, identity := range superseded {
		details = append(details, "- identity "+identity)
	}
	return request.Records.Record(ctx, details, func(l ledger.Ledger, _ time.Time) ledger.Ledger {
		return l.WithIdentity(r.Member.Identity, superseded...)
	})
}

// supersededIdentities returns the recorded identities that lead to the same provider as the present one.
// They are often deleted next, and would then hold up the teardown.
func (r *Registrar) supersededIdentities(ctx context.Context, request trust.Request, providerARN string) (superseded []string) {
	ctx, cancel := context.WithTimeout(ctx, accountTimeout)
	defer cancel()
	for _, identity := range request.Records.Ledger.Member.Identities {
		if identity == r.Member.Identity {
			continue
		}
		account, err := r.Member.AccountOf(ctx, identity)
		if err == nil && account.ProviderARN(request.Issuer.Name()) == providerARN {
			superseded = append(superseded, identity)
		}
	}
	return superseded
}

// warnOfQuota is only for a pass that found its provider missing. Otherwise every member of the fleet would warn.
func (reg *registration) warnOfQuota(ctx context.Context) {
	member := reg.registrar.Member
	parsed, err := arn.Parse(reg.provider.ARN)
	if member == nil || err != nil {
		return
	}
	added := 0
	if reg.recorder.Status(reg.step) == plan.Changed {
		added = 1
	}
	const warnAtPercent = 80
	count := member.Counter.Count(ctx, reg.provider.Client, parsed.AccountID, added)
	if 100*count >= warnAtPercent*member.ProviderQuota {
		reg.recorder.Warnf(plan.ProviderQuota, "the account %s has %d OIDC providers, of the %d in --provider-quota; "+
			"ask AWS for more, up to 700, and raise that setting. `irsad audit` finds unused ones",
			parsed.AccountID, count, member.ProviderQuota)
	}
}
