// Package ledger holds the record from which an issuer's JWKS is made, and the rules for changing it.
// Start with [Recover], which judges a stored ledger, and [Ledger.Authorize], which judges a command.
// The rules are pure: they take the store's time as an argument and do no I/O. docs/architecture.md gives the format and the reasons.
package ledger

import (
	"crypto/rand"
	"slices"

	"github.com/irsad/irsad/keys"
)

// A Ledger is version 4 of the stored format. Its methods return changed copies.
type Ledger struct {
	Version int `json:"version"`
	// ID tells this ledger from any other that was made for the same issuer.
	ID       string `json:"id"`
	Issuer   string `json:"issuer"`
	JWKSPath string `json:"jwks_path"`
	// Nonce is fresh in each write, because an ETag repeats when content does.
	Nonce string `json:"nonce"`
	// Epoch is renewed, and Serial counts up, when the published or the revoked keys change. See StoredJWKS.
	Epoch       string       `json:"epoch"`
	Serial      uint64       `json:"serial"`
	Owner       Owner        `json:"owner"`
	Keys        []Entry      `json:"keys"`
	Staged      []Staged     `json:"staged"`
	Revoked     []Revoked    `json:"revoked"`
	Thumbprints []Thumbprint `json:"thumbprints"`
	// Rotation is nil unless one is under way.
	Rotation *Rotation `json:"rotation"`
	Hosting  Hosting   `json:"hosting"`
	// AccountRoles lead to the other accounts that may have a provider.
	AccountRoles []string `json:"account_roles"`
	Member       Member   `json:"member"`
	// Withdrawn keeps every process from making a provider, until an explicit apply.
	Withdrawn Stamp `json:"withdrawn"`
	// Destroyed stops every writer until an explicit apply.
	Destroyed Stamp `json:"destroyed"`

	// Revision counts every write, so that a backup can be told from the latest version though it has the same keys.
	Revision uint64 `json:"revision"`
	// Replaces is the tag of the ledger that the provider named when this one was begun or confirmed.
	Replaces      string         `json:"replaces"`
	Settings      Settings       `json:"settings"`
	Sources       Sources        `json:"sources"`
	Providers     []Provider     `json:"providers"`
	FormerIssuers []FormerIssuer `json:"former_issuers"`
	CA            CA             `json:"ca"`
	Unknown       unknown        `json:",embed"`
}

// The Owner is the one cluster whose keys the issuer publishes.
type Owner struct {
	// Term is renewed at a take-over, which voids the proofs of running processes.
	Term        string `json:"term"`
	ClusterName string `json:"cluster_name"`
	ClusterUID  string `json:"cluster_uid"`
	// Generation counts the take-overs.
	Generation int     `json:"generation"`
	Unknown    unknown `json:",embed"`
}

// An Entry is a key that a source has shown.
type Entry struct {
	Key       keys.Key `json:"jwk"`
	FirstSeen Stamp    `json:"first_seen"`
	Absence
	// Unexplained is when a process found the key in the ledger, unstaged and shown by none of its sources.
	Unexplained Stamp   `json:"unexplained"`
	Unknown     unknown `json:",embed"`
}

// A Staged key is published ahead of the cluster, and is never missed.
type Staged struct {
	Key     keys.Key `json:"jwk"`
	At      Stamp    `json:"at"`
	Unknown unknown  `json:",embed"`
}

// ForElsewhere returns the first ledger of an issuer that someone else hosts. It has providers and marks, and never a key.
func ForElsewhere(url, jwksPath string) Ledger {
	return Ledger{ID: rand.Text(), Issuer: url, JWKSPath: jwksPath, Owner: Owner{Term: rand.Text()}, Hosting: Hosting{Place: Elsewhere}}
}

// Published returns the keys that belong in the JWKS.
func (l Ledger) Published() (keys.Set, error) {
	if l.Destroyed.IsSet() {
		return keys.Set{}, nil
	}
	return keys.NewSet(slices.DeleteFunc(l.held(), l.IsRevoked)...)
}

func (l Ledger) held() []keys.Key {
	var held []keys.Key
	for _, entry := range l.Keys {
		held = append(held, entry.Key)
	}
	for _, staged := range l.Staged {
		held = append(held, staged.Key)
	}
	return held
}

// Knows reports whether the ledger has any record of key, under any ID.
func (l Ledger) Knows(key keys.Key) bool {
	return l.holds(key) || slices.ContainsFunc(l.Revoked, func(r Revoked) bool { return r.Fingerprint == key.Fingerprint() })
}

// holds leaves out revocations, which outlast the owner whose keys they were.
func (l Ledger) holds(key keys.Key) bool {
	return slices.ContainsFunc(l.held(), func(k keys.Key) bool { return k.Fingerprint() == key.Fingerprint() })
}

// IsIDTaken reports whether another key has key's ID. That one must go first.
func (l Ledger) IsIDTaken(key keys.Key) bool {
	return slices.ContainsFunc(l.held(), func(k keys.Key) bool { return k.ID() == key.ID() && k != key })
}

// HasRoomFor reports whether STS would take a JWKS with one key more.
func (l Ledger) HasRoomFor(key keys.Key) bool {
	_, err := keys.NewSet(append(l.held(), key)...)
	return err == nil
}
