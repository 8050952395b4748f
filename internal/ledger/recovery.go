package ledger

import (
	"cmp"
	"slices"

	"github.com/irsad/irsad/keys"
)

// Stored is what a store holds in the ledger's place.
type Stored struct {
	// Ledger is nil if there is none, if it is damaged, or if the store did not answer.
	Ledger    *Ledger
	IsDamaged bool
}

// Witnesses are all that can show a stored ledger to be lost or old. Each is zero where there is none.
type Witnesses struct {
	// Copy is the latest ledger that this process or this node's spare knows.
	Copy *Ledger
	// JWKS is the stored document, whose seal names the version of the ledger that it was made from.
	JWKS    []byte
	HasJWKS bool
	// HasTrace is whether something else exists that irsad makes only after a ledger, such as its CA.
	HasTrace bool
	Provider ProviderTags
	// IsRunning is whether the process has accepted the stored ledger before, so that a tag alone cannot stop it.
	IsRunning bool
}

// A Verdict says whether a process may go on from a recovered ledger.
type Verdict int

// The verdicts. All but the first three need a person.
const (
	// New means that nothing shows an earlier ledger.
	New Verdict = iota
	Sound
	// Mended means that witnesses have supplied all that the store had lost.
	Mended
	// Lost means that there was a ledger, and that no copy of it can be trusted.
	Lost
	// Damaged means that a copy is good enough to serve from. The damaged bytes may hold more, so they are not overwritten unasked.
	Damaged
	// BehindJWKS and BehindProvider mean that a later version existed, which nothing at hand has whole.
	BehindJWKS
	BehindProvider
	// Replaced means that the provider was last kept from another ledger.
	Replaced
)

// A Recovery is the best ledger that the store and the witnesses give together.
type Recovery struct {
	// Ledger has only revocations if the verdict is New or Lost.
	Ledger
	Verdict Verdict
}

// IsServable reports whether the ledger's keys may be served.
func (r Recovery) IsServable() bool {
	return r.Verdict == Sound || r.Verdict == Mended || r.Verdict == Damaged
}

// Recover is the one judgement of whether a ledger is lost or old. It comes before anything is served or written.
// Revocations are the union of all that any witness has.
func Recover(stored Stored, w Witnesses) Recovery {
	var l Ledger
	switch {
	case stored.Ledger != nil && w.Copy != nil:
		l = stored.Ledger.Recall(*w.Copy)
	case stored.Ledger != nil:
		l = *stored.Ledger
	case w.Copy != nil && (!w.HasJWKS || w.Copy.Seals(w.JWKS)):
		l = w.Copy.Unmarked()
	default:
		return recoverNone(stored, w)
	}

	record, isOwn := l.readRecord(w.Provider.Record)
	isOthers := l.IsOtherThan(w.Provider.Ledger)
	// A ledger that was begun while irsad could not ask IAM hears the provider now, as it would have then.
	isBinding := isOwn || isOthers && !l.knowsOwnProvider()
	if isBinding {
		l = l.withFingerprintsRevoked(record.latest)
	}
	if retired, isOwn := l.readSealed(w.Provider.RetiredCAs); isOwn {
		l = l.withRetiredCAs(retired, w.Provider.CA)
	}
	switch {
	case l.isBehind(w.JWKS):
		return Recovery{l, BehindJWKS}
	case isOwn && record.generation > l.Owner.Generation, isBinding && record.revocations > len(l.revokedFingerprints()):
		return Recovery{l, BehindProvider}
	case isOthers && (!w.IsRunning || stored.Ledger == nil) && !l.Seals(w.JWKS):
		return Recovery{l, Replaced}
	case stored.IsDamaged:
		return Recovery{l, Damaged}
	case stored.Ledger == nil || !l.Equal(*stored.Ledger):
		return Recovery{l, Mended}
	}
	return Recovery{l, Sound}
}

// replacing takes over from the ledger that the provider names. Its seals cannot be verified without that ledger,
// so this is only for a new ledger, or one that a person has confirmed.
func (l Ledger) replacing(provider ProviderTags) Ledger {
	record, _ := l.readRecord(provider.Record)
	retired, _ := l.readSealed(provider.RetiredCAs)
	l.Replaces = provider.Ledger
	return l.withFingerprintsRevoked(record.latest).withRetiredCAs(retired, provider.CA)
}

func recoverNone(stored Stored, w Witnesses) Recovery {
	var l Ledger
	if w.Copy != nil {
		l.Revoked = w.Copy.Revoked
	}
	l = l.replacing(w.Provider)
	if stored.IsDamaged || w.HasJWKS || w.HasTrace || w.Provider.IsIrsads {
		return Recovery{l, Lost}
	}
	return Recovery{l, New}
}

// Forgets counts the revocations that the provider has a record of, and that a Recovery lacks.
func (r Recovery) Forgets(provider ProviderTags) int {
	record, _ := r.readRecord(provider.Record)
	return max(0, record.revocations-len(r.revokedFingerprints()))
}

// IsMove reports whether a ledger that seems lost is only being begun in a new place, while the old one still serves the same keys.
// No revoked key can return by that, and no retained key goes early.
func (r Recovery) IsMove(stored Stored, w Witnesses, public, seen keys.Set) bool {
	isEmptyPlace := !stored.IsDamaged && !w.HasJWKS && !w.HasTrace
	return r.Verdict == Lost && isEmptyPlace && r.Forgets(w.Provider) == 0 && public.Len() > 0 && public.Equal(r.Unrevoked(seen))
}

// Overrule goes on from a ledger that a person has confirmed in spite of the witnesses. published are the stored JWKS's keys that are to stay.
func (r Recovery) Overrule(w Witnesses, published keys.Set) Ledger {
	l := r.Ledger
	if record, isOwn := l.readRecord(w.Provider.Record); isOwn {
		l.Owner.Generation = max(l.Owner.Generation, record.generation)
	}
	if w.Provider.Ledger != "" && !l.IsNamedBy(w.Provider.Ledger) {
		l = l.replacing(w.Provider)
	}
	l = l.Unmarked()
	if r.Verdict == BehindJWKS {
		l = l.without(func(key keys.Key) bool { return !published.Has(key) }).Retain(published)
		l.Serial, l.Rotation = l.SerialOf(w.JWKS), nil
	}
	l.Epoch = "" // With no epoch, it is given the next serial.
	return l
}

// Recall mends l, as it was just read, from one that was read earlier.
// No revocation is ever lost, and a version from a backup gives way to a later one.
func (l Ledger) Recall(earlier Ledger) Ledger {
	switch {
	case l.Issuer != earlier.Issuer && !l.hasFormerIssuer(earlier.Issuer) && !earlier.hasFormerIssuer(l.Issuer):
		return l
	case earlier.isLaterThan(l):
		return earlier.Unmarked().withRevocations(l.Revoked...)
	}
	return l.withRevocations(earlier.Revoked...)
}

func (l Ledger) isLaterThan(other Ledger) bool {
	if l.ID != other.ID {
		return other.IsNamedBy(l.Replaces) && !l.IsNamedBy(other.Replaces)
	}
	if l.Epoch == other.Epoch && l.Owner.Generation == other.Owner.Generation {
		return l.Revision > other.Revision
	}
	// Two epochs of one serial have both gone on from a backup, and neither is the later.
	return cmp.Or(cmp.Compare(l.Owner.Generation, other.Owner.Generation), cmp.Compare(l.Serial, other.Serial)) > 0
}

// Unmarked readies a copy for use in place of the ledger. Its marks may have been cleared since.
func (l Ledger) Unmarked() Ledger {
	l.Keys, l.Thumbprints = slices.Clone(l.Keys), slices.Clone(l.Thumbprints)
	for i := range l.Keys {
		l.Keys[i].Absence = Absence{}
	}
	for i := range l.Thumbprints {
		l.Thumbprints[i].Absence = Absence{}
	}
	return l
}

// Retain keeps keys that were published with no ledger to speak for them, and that a
// person has confirmed, for one retention: tokens signed by them may be in use.
func (l Ledger) Retain(published keys.Set) Ledger { return l.withKeys(published, thisWrite) }
