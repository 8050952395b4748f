// Package ledger holds the record from which an issuer's JWKS is made, and the
// rules for changing it. The rules are pure: they take the store's time as an
// argument and do no I/O. docs/architecture.md gives the format and the reasons.
package ledger

import (
	"slices"

	"github.com/irsad/irsad/keys"
)

// A Ledger is version 3 of the stored format. Its methods return changed copies.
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
}

// The Owner is the one cluster whose keys the issuer publishes.
type Owner struct {
	// Term is renewed at a take-over, which voids the proofs of running processes.
	Term        string `json:"term"`
	ClusterName string `json:"cluster_name"`
	ClusterUID  string `json:"cluster_uid"`
}

// An Entry is a key that a source has shown.
type Entry struct {
	Key       keys.Key `json:"jwk"`
	FirstSeen Stamp    `json:"first_seen"`
	Absence
}

// A Staged key is published ahead of the cluster, and is never missed.
type Staged struct {
	Key keys.Key `json:"jwk"`
	At  Stamp    `json:"at"`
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

// Equal reports whether writing other in place of l would change nothing.
func (l Ledger) Equal(other Ledger) bool {
	return l.ID == other.ID && l.Issuer == other.Issuer && l.JWKSPath == other.JWKSPath && l.Epoch == other.Epoch && l.Serial == other.Serial &&
		l.Owner == other.Owner && l.Destroyed == other.Destroyed && l.Rotation.equal(other.Rotation) &&
		l.Withdrawn == other.Withdrawn && l.Hosting.equal(other.Hosting) && slices.Equal(l.AccountRoles, other.AccountRoles) &&
		l.Member.equal(other.Member) && slices.Equal(l.Keys, other.Keys) && slices.Equal(l.Staged, other.Staged) &&
		slices.Equal(l.Revoked, other.Revoked) && slices.Equal(l.Thumbprints, other.Thumbprints)
}
