package ledger

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
)

// ProviderTags are the values of the tags that irsad writes on the IAM provider.
// They are a witness for [Recover], because IAM outlasts a restore of etcd, of a disk or of a bucket.
type ProviderTags struct {
	// IsIrsads is whether irsad created or adopted the provider.
	IsIrsads bool
	// Ledger, Record and RetiredCAs are the results of [Ledger.Tag], [Ledger.Record] and [Ledger.RetiredCAs].
	Ledger, Record, RetiredCAs string
	// CA is the thumbprint of irsad's own CA.
	CA string
}

// Tag returns a name for the ledger that does not give away its ID, which is the key of its seals.
func (l Ledger) Tag() string {
	sum := sha256.Sum256([]byte(l.ID))
	return hex.EncodeToString(sum[:16])
}

// IsNamedBy reports whether tag names this ledger. It also accepts the bare ID, with which providers were tagged before format 4.
func (l Ledger) IsNamedBy(tag string) bool { return l.ID != "" && (tag == l.ID || tag == l.Tag()) }

// IsOtherThan reports whether tag names a ledger that is neither this one nor the one that this one replaced.
func (l Ledger) IsOtherThan(tag string) bool {
	return tag != "" && !l.IsNamedBy(tag) && tag != l.Replaces
}

// maxDigestsInTag is how many fingerprints or thumbprints fit in the 256 characters of a tag's value.
const maxDigestsInTag = 5

// A recordTag is the parsed form of [Ledger.Record]. It counts the two things that a restore must never undo.
type recordTag struct {
	// generation counts the take-overs.
	generation  int
	revocations int
	// latestRevoked holds the fingerprints of the last few revoked keys.
	latestRevoked []string
}

// Record returns the value of the provider's record tag, or "" while there has been no take-over and no revocation.
// The value is the generation, the number of revoked keys, the latest of their fingerprints and a seal, separated by spaces.
// The seal keeps someone who may only tag a provider from revoking keys.
func (l Ledger) Record() string {
	revoked := l.revokedFingerprints()
	if len(revoked) == 0 && l.Owner.Generation == 0 {
		return ""
	}
	counts := []string{strconv.Itoa(l.Owner.Generation), strconv.Itoa(len(revoked))}
	return l.sealedTag(append(counts, latestThatFit(revoked)...))
}

// RetiredCAs returns the value of the tag that lists the thumbprints of the last few replaced CAs, or "" if no CA was replaced.
func (l Ledger) RetiredCAs() string {
	if len(l.CA.Retired) == 0 {
		return ""
	}
	return l.sealedTag(latestThatFit(l.CA.Retired))
}

func latestThatFit(digests []string) []string { return digests[max(0, len(digests)-maxDigestsInTag):] }

// sealedTag joins fields with spaces, and appends a seal over them.
func (l Ledger) sealedTag(fields []string) string {
	text := strings.Join(fields, " ")
	return fmt.Sprintf("%s %016x", text, l.seal([]byte(text)))
}

// parseSealedTag returns the fields before the seal, whoever sealed them, and whether this ledger did.
func (l Ledger) parseSealedTag(tag string) (fields []string, isOwn bool) {
	fields = strings.Fields(tag)
	if len(fields) == 0 {
		return nil, false
	}
	fields = fields[:len(fields)-1]
	return fields, l.ID != "" && tag == l.sealedTag(fields)
}

// parseRecordTag returns the record, whoever sealed it, and whether this ledger did. A malformed tag counts as no record.
func (l Ledger) parseRecordTag(tag string) (_ recordTag, isOwn bool) {
	fields, isOwn := l.parseSealedTag(tag)
	if len(fields) < 2 {
		return recordTag{}, false
	}
	generation, generationErr := strconv.Atoi(fields[0])
	revocations, revocationsErr := strconv.Atoi(fields[1])
	if generationErr != nil || revocationsErr != nil {
		return recordTag{}, false
	}
	return recordTag{generation: generation, revocations: revocations, latestRevoked: fields[2:]}, isOwn
}

// IsContradictedBy reports whether the provider's tags show a revocation, a take-over or a replaced CA that the ledger lacks.
func (l Ledger) IsContradictedBy(provider ProviderTags) bool {
	return Recover(Stored{Ledger: &l}, Witnesses{Provider: provider, HasAcceptedStored: true}).Verdict != Current
}
