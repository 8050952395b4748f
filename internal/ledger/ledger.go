// Package ledger holds the stored record from which an issuer's JWKS is made, and the safety rules for changing that record.
//
// The rules are pure: they take the store's time as an argument and do no I/O.
// docs/development/architecture.md has the format and the protocol.
// Start with these four, in the order in which a pass (one run of apply) calls them:
//
//   - [Recover] judges whether the stored ledger is lost or out of date (recovery.go).
//   - [Ledger.Authorize] judges whether a process speaks for the cluster that owns the issuer (authorize.go, proof.go, teardown.go).
//   - [Ledger.Observe] adds new keys, and ages out those that the cluster no longer has (key_aging.go).
//   - [Ledger.AsNextVersionOf] numbers the result as the next version to be written (next_version.go).
//
// The comments use a few words of irsad's own. A source is a key file or an API server. A provider is an IAM OIDC provider.
// A take-over makes another cluster the owner of an issuer. The spare is the copy of the ledger that a daemon keeps on its node.
package ledger

import (
	"crypto/rand"
	"slices"
	"strings"

	"github.com/irsad/irsad/keys"
)

// A Ledger is the state of one issuer, in version 4 of the stored format.
// Its exported methods return changed copies, and leave the receiver alone.
type Ledger struct {
	Version int `json:"version"`
	// ID tells this ledger from any other that was made for the same issuer. It is not public, because it is the key of the seals.
	ID       string `json:"id"`
	Issuer   string `json:"issuer"`
	JWKSPath string `json:"jwks_path"`
	// Nonce is fresh in each write, because an ETag repeats when content does.
	Nonce string `json:"nonce"`
	// Epoch is renewed, and Serial counts up, when the published keys, the revoked keys or the place of hosting change.
	// Both are written into the JWKS; see [Ledger.StoredJWKS].
	Epoch       string       `json:"epoch"`
	Serial      uint64       `json:"serial"`
	Owner       Owner        `json:"owner"`
	Keys        []Entry      `json:"keys"`
	Staged      []Staged     `json:"staged"`
	Revoked     []Revoked    `json:"revoked"`
	Thumbprints []Thumbprint `json:"thumbprints"`
	// Rotation is nil unless a key rotation is under way.
	Rotation *Rotation `json:"rotation"`
	Hosting  Hosting   `json:"hosting"`
	// AccountRoles are the ARNs of the roles that irsad assumes to reach other AWS accounts that may have a provider.
	AccountRoles []string `json:"account_roles"`
	Member       Member   `json:"member"`
	// Withdrawn is when a teardown began. While it is set, no process creates a provider. An explicit apply clears it.
	Withdrawn Timestamp `json:"withdrawn"`
	// Destroyed is when the issuer was destroyed. While it is set, no process publishes a key. An explicit apply clears it.
	Destroyed Timestamp `json:"destroyed"`

	// Revision counts every write, so that a backup can be told from the latest version even if it has the same keys.
	Revision uint64 `json:"revision"`
	// Replaces is the [Ledger.Tag] of an earlier ledger, which the provider named when this ledger was created or confirmed by a person.
	Replaces      string         `json:"replaces"`
	Settings      Settings       `json:"settings"`
	Sources       Sources        `json:"sources"`
	Providers     []Provider     `json:"providers"`
	FormerIssuers []FormerIssuer `json:"former_issuers"`
	CA            CA             `json:"ca"`
	Unknown       unknownMembers `json:",embed"`
}

// The Owner is the one cluster whose keys the issuer publishes.
type Owner struct {
	// Term is a random value that a take-over renews, which voids the [Proof] of every running process.
	Term        string `json:"term"`
	ClusterName string `json:"cluster_name"`
	// ClusterUID is the UID of the cluster's kube-system namespace. It is "" while irsad knows the cluster only by its key files.
	ClusterUID string `json:"cluster_uid"`
	// Generation counts the take-overs.
	Generation int            `json:"generation"`
	Unknown    unknownMembers `json:",embed"`
}

// An Entry is a published key that a source has listed.
type Entry struct {
	Key       keys.Key  `json:"jwk"`
	FirstSeen Timestamp `json:"first_seen"`
	Absence
	// Unexplained is when a process noticed that someone else had added the key, and that none of its own sources lists it.
	// See [UnexplainedKeys].
	Unexplained Timestamp      `json:"unexplained"`
	Unknown     unknownMembers `json:",embed"`
}

// A Staged key is published for a rotation before the cluster has it, and so it does not age out.
type Staged struct {
	Key     keys.Key       `json:"jwk"`
	At      Timestamp      `json:"at"`
	Unknown unknownMembers `json:",embed"`
}

// NewExternal returns the first ledger of an issuer that someone other than irsad hosts.
// Such a ledger records providers and teardowns, and never holds a key.
func NewExternal(url, jwksPath string) Ledger {
	return Ledger{ID: rand.Text(), Issuer: url, JWKSPath: jwksPath, Owner: Owner{Term: rand.Text()}, Hosting: Hosting{Place: Elsewhere}}
}

// Published returns the keys that belong in the JWKS.
func (l Ledger) Published() (keys.Set, error) {
	if l.Destroyed.IsSet() {
		return keys.Set{}, nil
	}
	return keys.NewSet(slices.DeleteFunc(l.heldKeys(), l.IsRevoked)...)
}

// heldKeys returns the keys of the entries, and then the staged keys.
func (l Ledger) heldKeys() []keys.Key {
	var held []keys.Key
	for _, entry := range l.Keys {
		held = append(held, entry.Key)
	}
	for _, staged := range l.Staged {
		held = append(held, staged.Key)
	}
	return held
}

// Knows reports whether the ledger holds key or has revoked it, under any key ID.
func (l Ledger) Knows(key keys.Key) bool {
	return l.holds(key) || slices.ContainsFunc(l.Revoked, func(r Revoked) bool { return r.Fingerprint == key.Fingerprint() })
}

// holds reports whether key is among the held keys, under any key ID.
// Revoked keys do not count: revocations outlast a take-over, so a revoked key is no sign of being the present owner.
func (l Ledger) holds(key keys.Key) bool { return containsFingerprintOf(l.heldKeys(), key) }

// IsIDTaken reports whether a different key is held under the ID of key. A JWKS cannot have both.
func (l Ledger) IsIDTaken(key keys.Key) bool {
	return slices.ContainsFunc(l.heldKeys(), func(held keys.Key) bool { return held.ID() == key.ID() && held != key })
}

// HasRoomFor reports whether STS would still accept the JWKS with key added: its ID must be free, and the set not too large.
func (l Ledger) HasRoomFor(key keys.Key) bool {
	_, err := keys.NewSet(append(l.heldKeys(), key)...)
	return err == nil
}

// withKeysAdded gives an entry to each key of set that has none and may be published. Keys of set are no longer staged afterwards.
// New entries get missingSince, which is unset for a key that a source lists.
func (l Ledger) withKeysAdded(set keys.Set, missingSince Timestamp) Ledger {
	l.Keys = slices.Clone(l.Keys)
	for _, key := range set.Keys() {
		isNew := !slices.ContainsFunc(l.Keys, func(e Entry) bool { return e.Key == key })
		// A key that does not fit is left out for now, so that the ledger can still be written and other keys can age out.
		if isNew && !l.IsRevoked(key) && l.HasRoomFor(key) {
			l.Keys = append(l.Keys, Entry{Key: key, FirstSeen: thisWrite, Absence: Absence{MissingSince: missingSince}})
		}
	}
	slices.SortStableFunc(l.Keys, func(a, b Entry) int { return strings.Compare(a.Key.ID(), b.Key.ID()) })
	l.Staged = slices.DeleteFunc(slices.Clone(l.Staged), func(s Staged) bool { return set.Has(s.Key) })
	return l
}

// withKeysRemoved removes entries and staged keys at once, with no retention.
func (l Ledger) withKeysRemoved(isUnwanted func(keys.Key) bool) Ledger {
	l.Keys = slices.DeleteFunc(slices.Clone(l.Keys), func(e Entry) bool { return isUnwanted(e.Key) })
	l.Staged = slices.DeleteFunc(slices.Clone(l.Staged), func(s Staged) bool { return isUnwanted(s.Key) })
	return l
}

// containsFingerprintOf compares the public keys themselves, whatever their key IDs are.
func containsFingerprintOf(list []keys.Key, key keys.Key) bool {
	return slices.ContainsFunc(list, func(other keys.Key) bool { return other.Fingerprint() == key.Fingerprint() })
}

func fingerprintsOf(set keys.Set) (fingerprints []string) {
	for _, key := range set.Keys() {
		fingerprints = append(fingerprints, key.Fingerprint())
	}
	return fingerprints
}
