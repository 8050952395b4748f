package ledger

import (
	"slices"
	"time"

	"github.com/irsad/irsad/internal/lists"
)

// This file is the record of what irsad makes. A teardown and a revocation go by it, and infer nothing.

// A Provider is one that trusts the issuer, under its URL or a former one. It is recorded before it is made.
type Provider struct {
	ARN string `json:"arn"`
	// RoleARN leads to its account. It is "" for the caller's own account, and in a fleet.
	RoleARN string `json:"role_arn"`
	// Seen is when it was first known to exist.
	Seen Stamp `json:"seen"`
	// Creations are the attempts to make it whose outcome is not known yet.
	Creations []Creation `json:"creations"`
	Unknown   unknown    `json:",embed"`
}

// A Creation is one process's attempt to make a provider.
type Creation struct {
	ID      string  `json:"id"`
	At      Stamp   `json:"at"`
	Unknown unknown `json:",embed"`
}

const (
	// CreationTime is how long a process may try, from before it announces a Creation.
	CreationTime = time.Minute
	// creationLifetime is when an attempt is certainly over.
	creationLifetime = 2 * CreationTime
)

// A FormerIssuer is a URL at which the same documents were, before --adopt moved them.
type FormerIssuer struct {
	URL string `json:"url"`
	// Distribution is the ID of the one that irsad made for it, or "".
	Distribution string  `json:"distribution"`
	Unknown      unknown `json:",embed"`
}

// withProvider edits a provider's record, which it adds if there is none, with the way to its account.
func (l Ledger) withProvider(arn, roleARN string, edit func(*Provider)) Ledger {
	if roleARN != "" {
		l = l.WithAccountRoles([]string{roleARN})
	}
	l.Providers = slices.Clone(l.Providers)
	i := slices.IndexFunc(l.Providers, func(p Provider) bool { return p.ARN == arn })
	if i < 0 {
		i, l.Providers = len(l.Providers), append(l.Providers, Provider{ARN: arn, RoleARN: roleARN})
	}
	l.Providers[i].Creations = slices.Clone(l.Providers[i].Creations)
	edit(&l.Providers[i])
	return l
}

// WithProvider records one that exists.
func (l Ledger) WithProvider(arn, roleARN string) Ledger {
	return l.withProvider(arn, roleARN, func(p *Provider) { p.Seen = p.Seen.while(true) })
}

// BeginCreation announces an attempt. IAM has no conditional writes, so only this
// keeps a slow process from making a provider after a teardown has freed the bucket's name.
func (l Ledger) BeginCreation(arn, roleARN, id string, now time.Time) Ledger {
	return l.withProvider(arn, roleARN, func(p *Provider) {
		isOver := func(c Creation) bool { return c.ID == id || c.At.isOlder(creationLifetime, now) }
		p.Creations = append(slices.DeleteFunc(p.Creations, isOver), Creation{ID: id, At: thisWrite})
	})
}

// EndCreation is for an attempt that IAM has answered.
func (l Ledger) EndCreation(arn, roleARN, id string) Ledger {
	return l.withProvider(arn, roleARN, func(p *Provider) {
		p.Creations = slices.DeleteFunc(p.Creations, func(c Creation) bool { return c.ID == id })
	})
}

// IsBeingCreated reports whether a provider that is missing now may still appear.
func (l Ledger) IsBeingCreated(arn string, now time.Time) bool {
	isLive := func(c Creation) bool { return !c.At.isOlder(creationLifetime, now) }
	return slices.ContainsFunc(l.Providers, func(p Provider) bool { return p.ARN == arn && slices.ContainsFunc(p.Creations, isLive) })
}

// HasSeenProvider reports whether it has ever been known to exist.
func (l Ledger) HasSeenProvider(arn string) bool {
	return slices.ContainsFunc(l.Providers, func(p Provider) bool { return p.ARN == arn && p.Seen.IsSet() })
}

func (l Ledger) knowsOwnProvider() bool {
	return slices.ContainsFunc(l.Providers, func(p Provider) bool { return p.RoleARN == "" })
}

// ProviderARNs returns all that the ledger has any record of. Before format 4, a thumbprint was the only one.
func (l Ledger) ProviderARNs() (arns []string) {
	for _, provider := range l.Providers {
		arns = append(arns, provider.ARN)
	}
	for _, thumbprint := range l.Thumbprints {
		arns = append(arns, thumbprint.ProviderARN)
	}
	return lists.Union(arns)
}

// WithoutProvider forgets one that is gone.
func (l Ledger) WithoutProvider(arn string) Ledger {
	l.Providers = slices.DeleteFunc(slices.Clone(l.Providers), func(p Provider) bool { return p.ARN == arn })
	return l.WithThumbprints(arn, nil, l.ThumbprintsOn(arn))
}

// WithAccountRoles records the ways into other accounts before any gets a provider.
func (l Ledger) WithAccountRoles(roleARNs []string) Ledger {
	l.AccountRoles = lists.SortedUnion(l.AccountRoles, roleARNs)
	return l
}

// WithoutAccountRole forgets the way into an account that has no provider left.
func (l Ledger) WithoutAccountRole(roleARN string) Ledger {
	l.AccountRoles = lists.Without(l.AccountRoles, roleARN)
	return l
}

// MoveTo binds the ledger to an issuer. The URL that it had stays on record, as its providers still lead to the same place.
func (l Ledger) MoveTo(url, jwksPath string) Ledger {
	if l.Issuer != "" && l.Issuer != url {
		former := FormerIssuer{URL: l.Issuer}
		if l.Hosting.Way == ByCloudFront {
			former.Distribution = l.Hosting.Distribution
		}
		isSuperseded := func(f FormerIssuer) bool { return f.URL == url || f.URL == former.URL }
		l.FormerIssuers = append(slices.DeleteFunc(slices.Clone(l.FormerIssuers), isSuperseded), former)
	}
	l.Issuer, l.JWKSPath = url, jwksPath
	return l
}

func (l Ledger) hasFormerIssuer(url string) bool {
	return slices.ContainsFunc(l.FormerIssuers, func(f FormerIssuer) bool { return f.URL == url })
}
