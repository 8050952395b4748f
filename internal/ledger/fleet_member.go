package ledger

import (
	"slices"

	"github.com/irsad/irsad/internal/lists"
)

// A Member ties the issuer to a Cluster API Cluster in a fleet. It is empty for any other issuer.
type Member struct {
	// UID is the UID of the Cluster object that last proved to be the owner.
	UID string `json:"uid"`
	// Identities are the AWS identities whose accounts may have a provider, latest last.
	// A teardown needs them after the AWSCluster that named them is gone.
	Identities []string       `json:"identities"`
	Unknown    unknownMembers `json:",embed"`
}

// WithIdentity records an identity, and removes the former identities that it replaces.
// Call it before the identity's account gets a provider.
func (l Ledger) WithIdentity(identity string, former ...string) Ledger {
	l.Member.Identities = lists.Without(l.Member.Identities, former...)
	if !slices.Contains(l.Member.Identities, identity) {
		l.Member.Identities = append(l.Member.Identities, identity)
	}
	return l
}

// belongsToOtherMember reports whether the ledger records a different Cluster object than memberUID, or none.
// It is false outside a fleet, where memberUID is "".
func (l Ledger) belongsToOtherMember(memberUID string) bool {
	return memberUID != "" && memberUID != l.Member.UID
}

// IsReusableBy reports whether a new Cluster object may reuse the name of an issuer that was destroyed. It inherits none of the keys.
func (l Ledger) IsReusableBy(memberUID string) bool {
	return l.Destroyed.IsSet() && l.belongsToOtherMember(memberUID)
}
