package ledger

import "slices"

// Withdraw begins a teardown. No process then makes a provider, but the keys stay current.
func (l Ledger) Withdraw() Ledger {
	l.Withdrawn = l.Withdrawn.while(true)
	return l
}

// IsLeaving reports whether a teardown has begun.
func (l Ledger) IsLeaving() bool { return l.Withdrawn.IsSet() || l.Destroyed.IsSet() }

// WithoutProvider forgets one that is gone, and the role that led to it, if any.
func (l Ledger) WithoutProvider(providerARN, roleARN string) Ledger {
	l.AccountRoles = slices.DeleteFunc(slices.Clone(l.AccountRoles), func(role string) bool { return role == roleARN })
	return l.WithThumbprints(providerARN, nil, l.ThumbprintsOn(providerARN))
}

// Destroy ends a teardown, and leaves no key published.
func (l Ledger) Destroy() (Ledger, error) {
	next := l
	next.Destroyed = next.Destroyed.while(true)
	return next.Succeeding(l)
}

// Revive calls a teardown off, or undoes it.
func (l Ledger) Revive() Ledger {
	l.Withdrawn, l.Destroyed = Stamp{}, Stamp{}
	return l
}
