package ledger

import (
	"slices"

	"github.com/irsad/irsad/internal/lists"
)

// A Way is how documents in a bucket become readable.
type Way string

// The ways. The first is what ledgers of versions 1 and 2 mean.
const (
	ByPolicy     Way = ""
	ByACL        Way = "acl"
	ByCloudFront Way = "cloudfront"
	ByOthers     Way = "none"
)

// Hosting is what a process must know to write the documents as the last one
// did, and to take away no more than irsad added.
type Hosting struct {
	Way Way `json:"way"`
	// Adopted documents were there before irsad, and are never deleted.
	Adopted bool `json:"adopted"`
	// Distribution is the ID of the one that caches them. It is irsad's own only with ByCloudFront.
	Distribution string `json:"distribution"`
	// Unblocked are the Block Public Access settings that irsad turned off for its statement.
	Unblocked []string `json:"unblocked"`
}

func (h Hosting) equal(other Hosting) bool {
	return h.Way == other.Way && h.Adopted == other.Adopted && h.Distribution == other.Distribution && slices.Equal(h.Unblocked, other.Unblocked)
}

// WithUnblocked records settings before they are turned off.
func (h Hosting) WithUnblocked(settings []string) Hosting {
	h.Unblocked = lists.SortedUnion(h.Unblocked, settings)
	return h
}

// WithAccountRoles records the ways into other accounts before any gets a provider.
func (l Ledger) WithAccountRoles(roleARNs []string) Ledger {
	l.AccountRoles = lists.SortedUnion(l.AccountRoles, roleARNs)
	return l
}
