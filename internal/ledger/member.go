package ledger

import "slices"

// A Member is what a teardown must know of a Cluster in a fleet. It is empty for any other issuer.
type Member struct {
	// UID is that of the Cluster object that last showed itself to be the owner.
	UID string `json:"uid"`
	// Identities lead to the accounts that may have a provider. The latest comes last.
	Identities []string `json:"identities"`
	Unknown    unknown  `json:",embed"`
}

// WithIdentity records the way into an account before that gets a provider, in place of any former ways.
func (l Ledger) WithIdentity(identity string, former ...string) Ledger {
	l.Member.Identities = slices.DeleteFunc(slices.Clone(l.Member.Identities), func(other string) bool { return slices.Contains(former, other) })
	if !slices.Contains(l.Member.Identities, identity) {
		l.Member.Identities = append(l.Member.Identities, identity)
	}
	return l
}
