package ledger

import (
	"cmp"
	"slices"

	"github.com/irsad/irsad/internal/lists"
)

// CA records, by thumbprint, the certificate authority that irsad uses when it serves the issuer itself.
// The CA's certificate and key are stored outside the ledger.
type CA struct {
	Thumbprint string `json:"thumbprint"`
	// Retired holds the CAs that a person has replaced. No provider may trust them, and no server uses them again.
	Retired []string       `json:"retired"`
	Unknown unknownMembers `json:",embed"`
}

// CAs holds the thumbprints of the CAs that a process has found. A thumbprint is "" where there is no CA.
type CAs struct {
	// Stored is the CA in the shared store.
	Stored string
	// Copies are the CAs in the process's memory and in the node's spare.
	Copies []string
	// Tagged is the CA that the provider's tag names.
	Tagged string
}

// A CAChoice says which CA to use, and whether the store may be written.
type CAChoice struct {
	// Use is the thumbprint of the CA to use, or "" if none of those that were found will do.
	Use string
	// Wanted is the thumbprint of the CA that the providers trust, or "" if there has never been one.
	Wanted string
	// MayStore is whether the chosen CA may be written to the store, or a new CA if Use is "".
	MayStore bool
}

// ChooseCA does for the CA what [Recover] does for the ledger. mayReplace is a person's consent to use another CA than the recorded one.
func (l Ledger) ChooseCA(found CAs, mayReplace bool) CAChoice {
	isUnusable := func(thumbprint string) bool { return thumbprint == "" || slices.Contains(l.CA.Retired, thumbprint) }
	isStoredUsable := !isUnusable(found.Stored)
	usable := slices.DeleteFunc(append([]string{found.Stored}, found.Copies...), isUnusable)
	wanted := cmp.Or(l.CA.Thumbprint, found.Tagged)
	switch {
	case isStoredUsable && (mayReplace || wanted == ""):
		return CAChoice{Use: found.Stored, Wanted: wanted}
	case slices.Contains(usable, wanted):
		// A copy is put back into the store, but never over a usable CA that someone else has stored.
		return CAChoice{Use: wanted, Wanted: wanted, MayStore: !isStoredUsable}
	case wanted == "":
		// No provider trusts a CA yet, so any copy will do, or else a new CA.
		return CAChoice{Use: cmp.Or(usable...), MayStore: true}
	}
	// The CA that the providers trust is lost.
	return CAChoice{Wanted: wanted, MayStore: mayReplace}
}

// WithCA records the CA in use. It retires the CA that was recorded before, and replaced, if they are other CAs.
func (l Ledger) WithCA(thumbprint, replaced string) Ledger {
	retired := lists.Union(l.CA.Retired, []string{l.CA.Thumbprint, replaced})
	l.CA.Retired = lists.Without(retired, "", thumbprint)
	l.CA.Thumbprint = thumbprint
	return l
}

// withRetiredCAs brings a ledger from before the replacement of a CA up to date with the provider's tags.
// successor is the CA that the provider names now.
func (l Ledger) withRetiredCAs(retired []string, successor string) Ledger {
	newlyRetired := lists.Without(retired, l.CA.Retired...)
	if len(newlyRetired) == 0 {
		return l
	}
	l.CA.Retired = lists.Union(l.CA.Retired, retired)
	if slices.Contains(retired, l.CA.Thumbprint) {
		l.CA.Thumbprint = successor
	}
	return l
}
