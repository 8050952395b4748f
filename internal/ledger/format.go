package ledger

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/irsad/irsad/internal/textfile"
	"github.com/irsad/irsad/keys"
)

// formatVersion is the version that this release writes. Each version has only added JSON members, whose zero values mean
// what the version before meant. From version 4 on, a new member needs no new version, because every process keeps the members
// that it does not know. Raise the version only for a change after which an older process must not write.
const formatVersion = 4

// unknownMembers holds the members of a JSON object that this release does not know, so that it writes them back unchanged.
type unknownMembers = jsontext.Value

// maxSerial is the largest integer that survives a JSON tool which reads numbers as float64.
const maxSerial = 1 << 53

// The errors of Decode. Their text continues a sentence that begins with the ledger's location.
var (
	// ErrDamaged means that the bytes are not a ledger of any version.
	ErrDamaged = errors.New("is damaged")
	// ErrLaterFormat means that a newer irsad wrote the ledger, and that this release must not overwrite it.
	ErrLaterFormat = errors.New("upgrade irsad")
)

// Decode reads a stored ledger. written is the time at which the store received these bytes.
// With ErrLaterFormat it also returns the ledger if that is readable, so that a server can still follow its keys and revocations.
func Decode(data []byte, written time.Time) (Ledger, error) {
	if len(data) > textfile.MaxSize {
		return Ledger{}, fmt.Errorf("%w (it is larger than the limit of 1 MiB)", ErrDamaged)
	}
	data = textfile.Normalize(data) // A person may have restored the ledger with an editor that changes the encoding.
	var head struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return Ledger{}, fmt.Errorf("%w (%w)", ErrDamaged, err)
	}
	l, err := decodeMembers(data, head.Version, written)
	switch {
	case head.Version > formatVersion:
		return l, fmt.Errorf("is of version %d, and this irsad writes version %d; %w", head.Version, formatVersion, ErrLaterFormat)
	case err != nil:
		return l, fmt.Errorf("%w (%w)", ErrDamaged, err)
	}
	return l, nil
}

func decodeMembers(data []byte, version int, written time.Time) (Ledger, error) {
	var l Ledger
	if err := json.Unmarshal(data, &l); err != nil {
		return Ledger{}, err
	}
	if version < 4 && len(l.Unknown) > 0 {
		return Ledger{}, errors.New("it has a member that its version never had")
	}
	if err := l.validate(); err != nil {
		return Ledger{}, err
	}
	l.resolveStamps(written)
	return l, nil
}

func (l Ledger) validate() error {
	if l.lacksRequiredField() {
		return errors.New("a required field is missing")
	}
	if !slices.Contains([]Access{ByPolicy, ByACL, ByCloudFront, Unmanaged}, l.Hosting.Access) {
		return errors.New("hosting.way has an unknown value")
	}
	if l.Serial > maxSerial || l.Revision > maxSerial || l.Owner.Generation < 0 || l.Settings.KeyRetention < 0 {
		return errors.New("a number is out of range")
	}
	if l.Rotation != nil && (l.Rotation.Next.ID() == "" || l.Rotation.Retiring == nil) {
		return errors.New("its rotation lacks a required field")
	}
	for _, key := range l.heldKeys() {
		if key.ID() == "" {
			return errors.New("an entry has no jwk")
		}
	}
	published, err := l.Published()
	if err != nil {
		return err
	}
	mayHaveNoKey := len(l.Revoked) > 0 || l.Destroyed.IsSet() || l.Hosting.Place == Elsewhere
	if published.Len() == 0 && !mayHaveNoKey {
		return errors.New("it lists no key")
	}
	return nil
}

// lacksRequiredField relies on irsad writing an empty list as []. A nil list was therefore cut out of the document,
// and reading it as empty could forget a revocation or a provider.
func (l Ledger) lacksRequiredField() bool {
	lacksIdentity := l.Version < 1 || l.ID == "" || l.Issuer == "" || l.JWKSPath == "" || l.Epoch == "" || l.Owner.Term == ""
	lacksList := l.Keys == nil || l.Staged == nil || l.Revoked == nil || l.Thumbprints == nil
	lacksListOfVersion3 := l.AccountRoles == nil || l.Hosting.Unblocked == nil || l.Member.Identities == nil
	return lacksIdentity || lacksList || (l.Version >= 3 && lacksListOfVersion3)
}

// resolveStamps replaces each "this-write" with the time of the write. Every Timestamp in the format must be listed here.
func (l *Ledger) resolveStamps(written time.Time) {
	for i := range l.Keys {
		l.Keys[i].FirstSeen.resolve(written)
		l.Keys[i].Unexplained.resolve(written)
		l.Keys[i].resolveAbsence(written)
	}
	for i := range l.Staged {
		l.Staged[i].At.resolve(written)
	}
	for i := range l.Revoked {
		l.Revoked[i].At.resolve(written)
	}
	for i := range l.Thumbprints {
		l.Thumbprints[i].At.resolve(written)
		l.Thumbprints[i].resolveAbsence(written)
	}
	for i := range l.Providers {
		l.Providers[i].Seen.resolve(written)
		for j := range l.Providers[i].Creations {
			l.Providers[i].Creations[j].At.resolve(written)
		}
	}
	if l.Rotation != nil {
		l.Rotation.PublicSince.resolve(written)
		l.Rotation.SigningSince.resolve(written)
	}
	l.Withdrawn.resolve(written)
	l.Destroyed.resolve(written)
}

func (a *Absence) resolveAbsence(written time.Time) {
	a.MissingSince.resolve(written)
	a.LastCall.resolve(written)
}

// Encode returns the bytes for one write. Each call uses a fresh nonce, so no two writes have the same ETag.
func (l Ledger) Encode() ([]byte, error) {
	l.Version = formatVersion
	l.Nonce = rand.Text()
	data, err := json.Marshal(l, jsontext.WithIndent("  "))
	return append(data, '\n'), err
}

// keysAsFingerprints encodes each key as its fingerprint and ID, which is enough for a comparison and cheaper than a JWK.
var keysAsFingerprints = json.WithMarshalers(json.MarshalToFunc(func(encoder *jsontext.Encoder, key keys.Key) error {
	return encoder.WriteToken(jsontext.String(key.Fingerprint() + key.ID()))
}))

// Equal reports whether writing other in place of l would change nothing.
// It compares the encoded forms, so that a field which is added later cannot be forgotten here.
func (l Ledger) Equal(other Ledger) bool {
	// These three fields change with a write, and are no reason for one.
	other.Version = l.Version
	other.Nonce = l.Nonce
	other.Revision = l.Revision
	if reflect.DeepEqual(l, other) { // This is the usual case, and is far quicker than encoding.
		return true
	}
	first, firstErr := json.Marshal(l, keysAsFingerprints)
	second, secondErr := json.Marshal(other, keysAsFingerprints)
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second)
}
