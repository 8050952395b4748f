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

// Each version has only added members, whose zero values say what the one before meant. From 4 on, a
// new member needs no new version, as every process keeps what it does not know. The version goes up
// only for a change under which an older process must not write.
const formatVersion = 4

// unknown holds the members of an object that this release does not know.
type unknown = jsontext.Value

// maxSerial is the largest number that every JSON tool keeps whole.
const maxSerial = 1 << 53

// ErrDamaged means that the bytes are no ledger of any version.
var ErrDamaged = errors.New("is damaged")

// ErrLaterFormat means that a ledger must not be written by this release.
var ErrLaterFormat = errors.New("upgrade irsad")

// Decode reads a stored ledger. written is when the store received these bytes. With ErrLaterFormat
// it returns the ledger too if it can be read as this format, so that its keys and revocations can be followed.
func Decode(data []byte, written time.Time) (Ledger, error) {
	if len(data) > textfile.MaxSize {
		return Ledger{}, fmt.Errorf("%w (it is larger than the limit of 1 MiB)", ErrDamaged)
	}
	data = textfile.Normalize(data) // It may have been restored by hand.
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
	if l.Version < 1 || l.ID == "" || l.Issuer == "" || l.JWKSPath == "" || l.Epoch == "" || l.Owner.Term == "" ||
		l.Keys == nil || l.Staged == nil || l.Revoked == nil || l.Thumbprints == nil || l.Version > 2 && (l.AccountRoles == nil || l.Hosting.Unblocked == nil || l.Member.Identities == nil) {
		return errors.New("a required field is missing")
	}
	if !slices.Contains([]Way{ByPolicy, ByACL, ByCloudFront, ByOthers}, l.Hosting.Way) {
		return errors.New("its way of hosting is unknown")
	}
	if l.Serial > maxSerial || l.Revision > maxSerial || l.Owner.Generation < 0 || l.Settings.KeyRetention < 0 {
		return errors.New("a number is out of range")
	}
	if l.Rotation != nil && (l.Rotation.Next.ID() == "" || l.Rotation.Retiring == nil) {
		return errors.New("its rotation lacks a required field")
	}
	for _, key := range l.held() {
		if key.ID() == "" {
			return errors.New("an entry has no jwk")
		}
	}
	published, err := l.Published()
	if err == nil && published.Len() == 0 && len(l.Revoked) == 0 && !l.Destroyed.IsSet() && l.Hosting.Place != Elsewhere {
		return errors.New("it lists no key")
	}
	return err
}

func (l *Ledger) resolveStamps(written time.Time) {
	for i := range l.Keys {
		l.Keys[i].FirstSeen.resolve(written)
		l.Keys[i].Unexplained.resolve(written)
		l.Keys[i].resolve(written)
	}
	for i := range l.Staged {
		l.Staged[i].At.resolve(written)
	}
	for i := range l.Revoked {
		l.Revoked[i].At.resolve(written)
	}
	for i := range l.Thumbprints {
		l.Thumbprints[i].At.resolve(written)
		l.Thumbprints[i].resolve(written)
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

// Encode returns the bytes of one write. No two calls return the same.
func (l Ledger) Encode() ([]byte, error) {
	l.Version, l.Nonce = formatVersion, rand.Text()
	data, err := json.Marshal(l, jsontext.WithIndent("  "))
	return append(data, '\n'), err
}

// keysByName spares a comparison the work of making JWKs.
var keysByName = json.WithMarshalers(json.MarshalToFunc(func(encoder *jsontext.Encoder, key keys.Key) error {
	return encoder.WriteToken(jsontext.String(key.Fingerprint() + key.ID()))
}))

// Equal reports whether writing other in place of l would change nothing. It compares what would be stored, so it can miss no member.
func (l Ledger) Equal(other Ledger) bool {
	other.Version, other.Nonce, other.Revision = l.Version, l.Nonce, l.Revision
	if reflect.DeepEqual(l, other) { // That is the usual case, and far quicker to tell.
		return true
	}
	first, firstErr := json.Marshal(l, keysByName)
	second, secondErr := json.Marshal(other, keysByName)
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second)
}
