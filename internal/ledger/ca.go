package ledger

import (
	"cmp"
	"slices"

	"github.com/irsad/irsad/internal/lists"
)

// CA is the record of irsad's own certificate authority, by thumbprints. The CA itself is stored apart.
type CA struct {
	Thumbprint string `json:"thumbprint"`
	// Retired are those that a person has replaced. No provider may trust them, and no server uses them again.
	Retired []string `json:"retired"`
	Unknown unknown  `json:",embed"`
}

// CAs are the thumbprints of the CAs at hand. Each is "" where there is none.
type CAs struct {
	Stored string
	// Copies are those in the process's memory and in the node's spare.
	Copies []string
	// Tagged is the one that the provider names.
	Tagged string
}

// A CAChoice says which CA to use, and what must be stored.
type CAChoice struct {
	// Use is "" if none at hand will do.
	Use string
	// Wanted is the one that the providers trust, or "" if there has never been one.
	Wanted string
	// MayStore is whether Use, or else a new CA, may be written to the store.
	MayStore bool
}

// ChooseCA is Recover for the CA. Only with a person's consent does another take the place of the recorded one.
func (l Ledger) ChooseCA(at CAs, mayReplace bool) CAChoice {
	isUnusable := func(thumbprint string) bool { return thumbprint == "" || slices.Contains(l.CA.Retired, thumbprint) }
	isStoreFree := isUnusable(at.Stored)
	usable := slices.DeleteFunc(append([]string{at.Stored}, at.Copies...), isUnusable)
	choice := CAChoice{Wanted: cmp.Or(l.CA.Thumbprint, at.Tagged)}
	switch {
	case !isStoreFree && (mayReplace || choice.Wanted == ""):
		choice.Use = at.Stored
	case slices.Contains(usable, choice.Wanted):
		choice.Use, choice.MayStore = choice.Wanted, isStoreFree
	case choice.Wanted == "":
		choice.Use, choice.MayStore = cmp.Or(usable...), true
	default:
		choice.MayStore = mayReplace
	}
	return choice
}

// WithCA records the CA in use, and retires the one that it replaces.
func (l Ledger) WithCA(thumbprint, replaced string) Ledger {
	l.CA.Retired = lists.Without(lists.Union(l.CA.Retired, []string{l.CA.Thumbprint, replaced}), "", thumbprint)
	l.CA.Thumbprint = thumbprint
	return l
}

// withRetiredCAs is for a ledger from before a replacement. successor is the CA that the provider names.
func (l Ledger) withRetiredCAs(retired []string, successor string) Ledger {
	if len(lists.Without(retired, l.CA.Retired...)) == 0 {
		return l
	}
	l.CA.Retired = lists.Union(l.CA.Retired, retired)
	if slices.Contains(retired, l.CA.Thumbprint) {
		l.CA.Thumbprint = successor
	}
	return l
}
