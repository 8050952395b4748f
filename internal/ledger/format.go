package ledger

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/irsad/irsad/internal/textfile"
)

// Each version only adds fields, whose zero values say what the one before meant.
const formatVersion = 3

// maxSerial is the largest number that every JSON tool keeps whole.
const maxSerial = 1 << 53

// ErrDamaged means that the bytes are no ledger of any version.
var ErrDamaged = errors.New("is damaged")

// Decode reads a stored ledger. written is when the store received these bytes.
func Decode(data []byte, written time.Time) (Ledger, error) {
	if len(data) > textfile.MaxSize {
		return Ledger{}, fmt.Errorf("%w (it is larger than the limit of 1 MiB)", ErrDamaged)
	}
	data = textfile.Normalize(data) // it may have been restored by hand
	var head struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return Ledger{}, fmt.Errorf("%w (%w)", ErrDamaged, err)
	}
	if head.Version > formatVersion {
		return Ledger{}, fmt.Errorf("is of version %d, and this irsad reads up to version %d; upgrade irsad", head.Version, formatVersion)
	}

	var l Ledger
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields() // the next write would lose them
	if err := decoder.Decode(&l); err != nil {
		return Ledger{}, fmt.Errorf("%w (%w)", ErrDamaged, err)
	}
	if err := l.validate(); err != nil {
		return Ledger{}, fmt.Errorf("%w (%w)", ErrDamaged, err)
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
	if l.Serial > maxSerial {
		return errors.New("its serial is out of range")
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
	if err == nil && published.Len() == 0 && len(l.Revoked) == 0 && !l.Destroyed.IsSet() {
		return errors.New("it lists no key")
	}
	return err
}

func (l *Ledger) resolveStamps(written time.Time) {
	for i := range l.Keys {
		l.Keys[i].FirstSeen.resolve(written)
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
	l.Keys, l.Staged, l.Revoked, l.Thumbprints = listed(l.Keys), listed(l.Staged), listed(l.Revoked), listed(l.Thumbprints)
	l.AccountRoles, l.Hosting.Unblocked, l.Member.Identities = listed(l.AccountRoles), listed(l.Hosting.Unblocked), listed(l.Member.Identities)
	data, err := json.MarshalIndent(l, "", "  ")
	return append(data, '\n'), err
}

// listed makes an empty list [] rather than null.
func listed[T Entry | Staged | Revoked | Thumbprint | string](list []T) []T {
	return append([]T{}, list...)
}
