package ledger

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
)

// ProviderTags are what irsad has written on the IAM provider. They outlast a restore of etcd, of a disk or of a bucket.
type ProviderTags struct {
	// IsIrsads is whether irsad created or adopted the provider.
	IsIrsads bool
	// Ledger is from Tag, and Record and RetiredCAs from the methods of those names.
	Ledger, Record, RetiredCAs string
	// CA is the thumbprint of irsad's own.
	CA string
}

// Tag names the ledger without giving away its ID, which is the key of its seals.
func (l Ledger) Tag() string {
	sum := sha256.Sum256([]byte(l.ID))
	return hex.EncodeToString(sum[:16])
}

// IsNamedBy also takes the ID itself, which is in the tag of a server whose ledger began before format 4.
func (l Ledger) IsNamedBy(tag string) bool { return l.ID != "" && (tag == l.ID || tag == l.Tag()) }

// IsOtherThan reports whether a tag names a ledger that is neither this one nor the one that it replaced.
func (l Ledger) IsOtherThan(tag string) bool {
	return tag != "" && !l.IsNamedBy(tag) && tag != l.Replaces
}

// maxRecorded is how many fingerprints fit in the 256 characters of a tag.
const maxRecorded = 5

// A record is what can never be undone: take-overs and revocations.
type record struct {
	generation, revocations int
	// latest are the fingerprints of the last few revocations.
	latest []string
}

// Record returns the generation, the number of revoked keys, the latest of them and a seal, with spaces between.
// The seal keeps someone who may only tag a provider from revoking keys. It is "" while there is nothing to record.
func (l Ledger) Record() string {
	revoked := l.revokedFingerprints()
	if len(revoked) == 0 && l.Owner.Generation == 0 {
		return ""
	}
	words := append([]string{strconv.Itoa(l.Owner.Generation), strconv.Itoa(len(revoked))}, revoked[max(0, len(revoked)-maxRecorded):]...)
	return l.sealWords(words)
}

// RetiredCAs returns the thumbprints of the last few CAs that were replaced, and a seal. It is "" if none was.
func (l Ledger) RetiredCAs() string {
	if len(l.CA.Retired) == 0 {
		return ""
	}
	return l.sealWords(l.CA.Retired[max(0, len(l.CA.Retired)-maxRecorded):])
}

func (l Ledger) sealWords(words []string) string {
	text := strings.Join(words, " ")
	return fmt.Sprintf("%s %016x", text, l.seal([]byte(text)))
}

// readSealed reports whether the seal is this ledger's.
func (l Ledger) readSealed(tag string) (words []string, isOwn bool) {
	if words = strings.Fields(tag); len(words) == 0 {
		return nil, false
	}
	words = words[:len(words)-1]
	return words, l.ID != "" && tag == l.sealWords(words)
}

func (l Ledger) readRecord(tag string) (r record, isOwn bool) {
	words, isOwn := l.readSealed(tag)
	if len(words) < 2 {
		return record{}, false
	}
	generation, generationErr := strconv.Atoi(words[0])
	revocations, revocationsErr := strconv.Atoi(words[1])
	if generationErr != nil || revocationsErr != nil {
		return record{}, false
	}
	return record{generation, revocations, words[2:]}, isOwn
}

// IsContradictedBy reports whether the provider has a record of a revocation, a take-over or a replaced CA that the ledger lacks.
func (l Ledger) IsContradictedBy(provider ProviderTags) bool {
	return Recover(Stored{Ledger: &l}, Witnesses{Provider: provider, IsRunning: true}).Verdict != Sound
}
