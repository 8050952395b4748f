package ledger

import (
	"slices"
	"time"

	"github.com/irsad/irsad/internal/lists"
)

// A Provider is the record of an IAM OIDC provider that trusts the issuer, under its present URL or a former one.
// It is recorded before it is created, so that a teardown or a revocation can find every provider without guessing.
type Provider struct {
	ARN string `json:"arn"`
	// RoleARN is the role that irsad assumes to reach the provider's account. It is "" for the caller's own account, and in a fleet.
	RoleARN string `json:"role_arn"`
	// Seen is when the provider was first known to exist.
	Seen Timestamp `json:"seen"`
	// Creations are the attempts to create the provider whose outcome is not known yet.
	Creations []Creation     `json:"creations"`
	Unknown   unknownMembers `json:",embed"`
}

// A Creation is one process's attempt to create a provider.
type Creation struct {
	ID      string         `json:"id"`
	At      Timestamp      `json:"at"`
	Unknown unknownMembers `json:",embed"`
}

const (
	// CreationTimeout is how long a process may try to create a provider. It must start this timeout before it records the Creation.
	CreationTimeout = time.Minute
	// creationLifetime is the age at which a Creation is certainly over, even if its process has died.
	creationLifetime = 2 * CreationTimeout
)

// editProvider applies edit to a copy of a provider's record. It adds the record, and the account's role, if they are missing.
func (l Ledger) editProvider(arn, roleARN string, edit func(*Provider)) Ledger {
	if roleARN != "" {
		l = l.WithAccountRoles([]string{roleARN})
	}
	l.Providers = slices.Clone(l.Providers)
	i := slices.IndexFunc(l.Providers, func(p Provider) bool { return p.ARN == arn })
	if i < 0 {
		i = len(l.Providers)
		l.Providers = append(l.Providers, Provider{ARN: arn, RoleARN: roleARN})
	}
	l.Providers[i].Creations = slices.Clone(l.Providers[i].Creations)
	edit(&l.Providers[i])
	return l
}

// WithProvider records that a provider exists.
func (l Ledger) WithProvider(arn, roleARN string) Ledger {
	return l.editProvider(arn, roleARN, func(p *Provider) { p.Seen = p.Seen.orThisWrite() })
}

// BeginCreation records an attempt to create a provider, which a teardown then waits for. IAM has no conditional writes,
// so nothing else keeps a slow process from creating a provider after a teardown has freed the bucket's name for anyone to take.
func (l Ledger) BeginCreation(arn, roleARN, id string, now time.Time) Ledger {
	return l.editProvider(arn, roleARN, func(p *Provider) {
		isObsolete := func(c Creation) bool { return c.ID == id || c.At.isOlderThan(creationLifetime, now) }
		p.Creations = slices.DeleteFunc(p.Creations, isObsolete)
		p.Creations = append(p.Creations, Creation{ID: id, At: thisWrite})
	})
}

// EndCreation removes the record of an attempt. Call it only if IAM has answered, because otherwise the attempt may still take effect.
func (l Ledger) EndCreation(arn, roleARN, id string) Ledger {
	return l.editProvider(arn, roleARN, func(p *Provider) {
		p.Creations = slices.DeleteFunc(p.Creations, func(c Creation) bool { return c.ID == id })
	})
}

// IsBeingCreated reports whether a provider that is missing now may still appear.
func (l Ledger) IsBeingCreated(arn string, now time.Time) bool {
	isLive := func(c Creation) bool { return !c.At.isOlderThan(creationLifetime, now) }
	return slices.ContainsFunc(l.Providers, func(p Provider) bool { return p.ARN == arn && slices.ContainsFunc(p.Creations, isLive) })
}

// HasSeenProvider reports whether the provider has ever been known to exist.
func (l Ledger) HasSeenProvider(arn string) bool {
	return slices.ContainsFunc(l.Providers, func(p Provider) bool { return p.ARN == arn && p.Seen.IsSet() })
}

func (l Ledger) hasProviderInOwnAccount() bool {
	return slices.ContainsFunc(l.Providers, func(p Provider) bool { return p.RoleARN == "" })
}

// ProviderARNs returns every provider that the ledger mentions. Before format 4, a provider was recorded only with its thumbprints.
func (l Ledger) ProviderARNs() []string {
	var arns []string
	for _, provider := range l.Providers {
		arns = append(arns, provider.ARN)
	}
	for _, thumbprint := range l.Thumbprints {
		arns = append(arns, thumbprint.ProviderARN)
	}
	return lists.Union(arns)
}

// WithoutProvider removes the record of a provider that has been deleted, and of its thumbprints.
func (l Ledger) WithoutProvider(arn string) Ledger {
	l.Providers = slices.DeleteFunc(slices.Clone(l.Providers), func(p Provider) bool { return p.ARN == arn })
	return l.WithThumbprints(arn, nil, l.ThumbprintsOn(arn))
}

// WithAccountRoles records the roles that lead into other AWS accounts. Call it before any of those accounts gets a provider.
func (l Ledger) WithAccountRoles(roleARNs []string) Ledger {
	l.AccountRoles = lists.SortedUnion(l.AccountRoles, roleARNs)
	return l
}

// WithoutAccountRole removes the role of an account that has no provider left.
func (l Ledger) WithoutAccountRole(roleARN string) Ledger {
	l.AccountRoles = lists.Without(l.AccountRoles, roleARN)
	return l
}
