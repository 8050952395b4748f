package ledger

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/irsad/irsad/issuer"
)

// A stored JWKS ends in up to three words, each written as 64 spaces and tabs.
// They are white space because STS may be strict about members that it does not know.
const wordLength = 64

// StoredJWKS returns the JWKS, followed by the epoch, the serial and a seal.
//
// Without the epoch, a set that went from A to A+B and back would have its old
// ETag again, and a stalled writer's conditional put of A+B would succeed.
func (l Ledger) StoredJWKS() ([]byte, error) {
	published, err := l.Published()
	if err != nil {
		return nil, err
	}
	document := appendWord(issuer.JWKS(published), l.epochWord())
	if l.Serial > 0 { // Version 1 had none.
		document = appendWord(document, l.Serial)
		document = appendWord(document, l.seal(document))
	}
	return append(document, '\n'), nil
}

// SerialOf returns the serial of a stored JWKS that was made from some version
// of this ledger, and 0 for any other document.
func (l Ledger) SerialOf(stored []byte) uint64 {
	stored = bytes.TrimSuffix(stored, []byte("\n"))
	if len(stored) < 2*wordLength {
		return 0
	}
	sealed := stored[:len(stored)-wordLength]
	if !bytes.Equal(stored, appendWord(slices.Clone(sealed), l.seal(sealed))) {
		return 0
	}
	var serial uint64
	for bit, char := range sealed[len(sealed)-wordLength:] {
		if char == '\t' {
			serial |= 1 << bit
		}
	}
	return serial
}

// Seals reports whether a stored JWKS was made from some version of this ledger. Version 1 had only an epoch to show that.
func (l Ledger) Seals(stored []byte) bool {
	return l.SerialOf(stored) > 0 || l.Serial == 0 && l.ID != "" && bytes.HasSuffix(stored, append(appendWord(nil, l.epochWord()), '\n'))
}

// isBehind reports whether a stored JWKS was made from a later version of this ledger,
// or from another of the same serial: a backup that has been written to once.
func (l Ledger) isBehind(stored []byte) bool {
	serial := l.SerialOf(stored)
	if serial == 0 || serial != l.Serial {
		return serial > l.Serial
	}
	stored = bytes.TrimSuffix(stored, []byte("\n"))
	return !bytes.HasSuffix(stored[:len(stored)-2*wordLength], appendWord(nil, l.epochWord()))
}

func (l Ledger) epochWord() uint64 {
	epoch := sha256.Sum256([]byte(l.Epoch))
	return binary.LittleEndian.Uint64(epoch[:])
}

// seal is keyed with the ledger's ID, which a reader of the public JWKS lacks.
func (l Ledger) seal(document []byte) uint64 {
	mac := hmac.New(sha256.New, []byte(l.ID))
	mac.Write(document)
	return binary.LittleEndian.Uint64(mac.Sum(nil))
}

func appendWord(document []byte, word uint64) []byte {
	for bit := range wordLength {
		document = append(document, " \t"[word>>bit&1])
	}
	return document
}
