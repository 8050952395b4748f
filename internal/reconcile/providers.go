package reconcile

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/lists"
)

// A knownProvider is one that may trust the issuer.
type knownProvider struct {
	iam.Provider
	// step is the one that reports on it.
	step StepName
	// roleARN leads to its account. It is "" for the caller's own, and for a fleet's identity.
	roleARN string
	// isFormer is whether it is that of a URL which the documents had before.
	isFormer bool
	// err is why its account is out of reach. With errNoWay, no setting and no record leads there.
	err error
}

var errNoWay = errors.New("no --account-role leads to its account")

func (k knownProvider) exists(ctx context.Context) (bool, error) {
	if k.err != nil {
		return false, k.err
	}
	state, err := k.Read(ctx)
	return state.Exists, err
}

func (r *Reconciler) providerAt(client iam.ProviderAPI, arn string) iam.Provider {
	_, name, _ := strings.Cut(arn, "/")
	provider := iam.Provider{Client: client, ARN: arn, IssuerURL: "https://" + name, ClusterName: r.Sources.ClusterName}
	if bucket, inBucket := r.Host.(*Bucket); inBucket {
		provider.Documents = path.Join(bucket.Name, bucket.Prefix)
	}
	return provider
}

func (r *Reconciler) providerIn(ctx context.Context, other Account) (iam.Provider, error) {
	client, err := other.IAM(ctx)
	return r.providerAt(client, other.ProviderARN(r.issuer().Name())), err
}

// providersOf is the one list of providers, for a teardown and a revocation alike: each URL that the
// issuer has had, in each account of the settings or of the ledger. One with no ARN stands for an account that cannot be named.
func (p *pass) providersOf(ctx context.Context, l ledger.Ledger) (known []knownProvider) {
	names := []string{p.issuer().Name()}
	for _, former := range l.FormerIssuers {
		names = append(names, strings.TrimPrefix(former.URL, "https://"))
	}
	for _, arn := range l.ProviderARNs() {
		_, name, _ := strings.Cut(arn, "/")
		names = append(names, name)
	}
	add := func(provider knownProvider) {
		if provider.ARN == "" || !slices.ContainsFunc(known, func(k knownProvider) bool { return k.ARN == provider.ARN }) {
			provider.isFormer = provider.ARN != "" && provider.IssuerURL != p.issuer().URL()
			known = append(known, provider)
		}
	}
	for _, way := range p.waysToAccounts(ctx, l) {
		if way.ID == "" {
			add(knownProvider{step: way.step, err: way.err})
			continue
		}
		if slices.ContainsFunc(known, func(k knownProvider) bool { return k.ARN == way.ProviderARN(names[0]) }) {
			continue
		}
		client, err := way.IAM(ctx)
		for _, name := range lists.Union(names) {
			add(knownProvider{Provider: p.providerAt(client, way.ProviderARN(name)), step: way.step, roleARN: way.RoleARN, err: err})
		}
	}
	for _, arn := range l.ProviderARNs() {
		add(knownProvider{Provider: p.providerAt(nil, arn), step: StepProvider, err: errNoWay})
	}
	return known
}

// A wayToAccount has an Account, or else an err.
type wayToAccount struct {
	Account
	step StepName
	err  error
}

func (p *pass) waysToAccounts(ctx context.Context, l ledger.Ledger) (ways []wayToAccount) {
	switch {
	case p.Member != nil && p.NoIAM:
	case p.Member != nil:
		for _, identity := range l.Member.Identities {
			reached, err := p.Member.Reach(ctx, identity)
			if err != nil {
				reached, err = Account{}, fmt.Errorf("the identity %s, which may have a provider: %w; make it work again, under that name and for the same account", identity, err)
			}
			ways = append(ways, wayToAccount{reached, stepIn(reached, StepAWS), err})
		}
	// With --no-iam and no account in sight, the issuer need not be for AWS at all.
	case !p.NoIAM || p.result.Caller != "" || p.AWS.NamesAccount():
		own, err := p.AWS.Account(ctx)
		client := func(context.Context) (iam.ProviderAPI, error) { return p.IAM, nil }
		ways = append(ways, wayToAccount{Account{Account: own, IAM: client}, StepProvider, err})
	}
	for _, further := range p.Accounts {
		ways = append(ways, wayToAccount{further, accountStep(further.ID), nil})
	}
	for _, roleARN := range lists.Without(l.AccountRoles, p.accountRoles()...) {
		reached, err := p.Assume(roleARN)
		if err != nil {
			err = fmt.Errorf("the ledger %s: %w", p.Ledger, err)
		}
		ways = append(ways, wayToAccount{reached, stepIn(reached, StepLedger), err})
	}
	return ways
}

func stepIn(reached Account, otherwise StepName) StepName {
	if reached.ID == "" {
		return otherwise
	}
	return accountStep(reached.ID)
}
