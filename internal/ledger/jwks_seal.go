package ledger

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"

	"github.com/irsad/irsad/issuer"
)

// A stored JWKS has a trailer that says which version of which ledger it was made from:
//
//	JSON, epoch, serial, seal, newline
//
// The epoch, the serial and the seal are 64-bit numbers, each written as 64 spaces and tabs. They are white space
// because STS may refuse a JSON member that it does not know. A JWKS from a version 1 ledger has only the epoch.

// fieldLength is the length in bytes of each of the trailer's three fields.
const fieldLength = 64

// StoredJWKS returns the JWKS with its trailer.
//
// Without the epoch, a set that went from A to A+B and back would have its old
// ETag again, and a stalled writer's conditional put of A+B would succeed.
func (l Ledger) StoredJWKS() ([]byte, error) {
	published, err := l.Published()
	if err != nil {
		return nil, err
	}
	document := append(issuer.JWKS(published), l.epochField()...)
	if l.Serial > 0 { // A version 1 ledger has no serial.
		document = append(document, encodeField(l.Serial)...)
		document = append(document, encodeField(l.seal(document))...)
	}
	return append(document, '\n'), nil
}

// SerialOf returns the serial of a stored JWKS that some version of this ledger has sealed, and 0 for any other document.
func (l Ledger) SerialOf(stored []byte) uint64 {
	stored = bytes.TrimSuffix(stored, []byte("\n"))
	if len(stored) < 2*fieldLength {
		return 0
	}
	sealed, seal := cutLastField(stored)
	if !bytes.Equal(seal, encodeField(l.seal(sealed))) {
		return 0
	}
	_, serial := cutLastField(sealed)
	return decodeField(serial)
}

// Seals reports whether a stored JWKS was made from some version of this ledger.
func (l Ledger) Seals(stored []byte) bool {
	if l.SerialOf(stored) > 0 {
		return true
	}
	// The JWKS of a version 1 ledger has no seal, so only its epoch can show where it came from.
	isVersion1 := l.Serial == 0 && l.ID != ""
	return isVersion1 && bytes.HasSuffix(stored, append(l.epochField(), '\n'))
}

// isBehindJWKS reports whether a stored JWKS was made from a later version of this ledger. The same serial with another epoch
// counts too: the ledger is then a backup that has been written to since it was restored.
func (l Ledger) isBehindJWKS(stored []byte) bool {
	serial := l.SerialOf(stored)
	if serial == 0 || serial != l.Serial {
		return serial > l.Serial
	}
	stored = bytes.TrimSuffix(stored, []byte("\n"))
	upToEpoch := stored[:len(stored)-2*fieldLength]
	return !bytes.HasSuffix(upToEpoch, l.epochField())
}

func (l Ledger) epochField() []byte {
	digest := sha256.Sum256([]byte(l.Epoch))
	return encodeField(binary.LittleEndian.Uint64(digest[:]))
}

// seal returns an HMAC of data. Its key is the ledger's ID, which someone who can only read the public JWKS does not have.
func (l Ledger) seal(data []byte) uint64 {
	mac := hmac.New(sha256.New, []byte(l.ID))
	mac.Write(data)
	return binary.LittleEndian.Uint64(mac.Sum(nil))
}

// encodeField writes a space for each 0 bit and a tab for each 1 bit, lowest bit first.
func encodeField(value uint64) []byte {
	field := make([]byte, fieldLength)
	for bit := range field {
		field[bit] = " \t"[value>>bit&1]
	}
	return field
}

func decodeField(field []byte) uint64 {
	var value uint64
	for bit, char := range field {
		if char == '\t' {
			value |= 1 << bit
		}
	}
	return value
}

func cutLastField(data []byte) (rest, field []byte) {
	start := len(data) - fieldLength
	return data[:start], data[start:]
}
