package ledger

import (
	"errors"
	"fmt"

	"github.com/irsad/irsad/keys"
)

// HostingEvidence is what a teardown can see of who hosts the issuer now.
type HostingEvidence struct {
	// Place is where the teardown's settings say that the documents are.
	Place Place
	// PublicKeys are the keys that the issuer URL serves.
	PublicKeys keys.Set
	// IsUnreachable is whether the issuer URL gave no answer at all.
	IsUnreachable bool
	// IsServedFromOtherPlace is whether PublicKeys are served from somewhere other than Place.
	IsServedFromOtherPlace bool
	Provider               ProviderTags
}

// authorizeDestroy refuses to destroy an issuer that belongs to another cluster, or that has moved to another place.
// If no ledger is stored, l is the zero Ledger.
func (l Ledger) authorizeDestroy(e Evidence) error {
	if l.ID != "" && l.belongsToOtherMember(e.MemberUID) {
		return ErrOtherMember
	}
	if err := l.checkNameAndUID(e.Observation); err != nil {
		return err
	}
	if err := l.checkKeysToDestroy(e); err != nil {
		return err
	}
	return l.checkNotMoved(e.Hosting)
}

// checkKeysToDestroy passes if the sources list no keys, because the cluster is often gone by now.
// Sources that do list keys must be ones that would be allowed to publish.
func (l Ledger) checkKeysToDestroy(e Evidence) error {
	if e.FromCluster.Len() == 0 && e.FromFiles.Len() == 0 {
		return nil
	}
	hasNoLedger := l.Owner.Term == ""
	if len(l.heldKeys()) == 0 {
		// The ledger has no keys to compare with, so the keys at the issuer URL stand in for them.
		l = Ledger{Owner: l.Owner}.withKeysAdded(e.Hosting.PublicKeys, Timestamp{})
	}
	if len(l.heldKeys()) == 0 {
		if hasNoLedger && e.Hosting.IsUnreachable && e.Hosting.Provider.Ledger != "" {
			return fmt.Errorf("%w, as far as irsad can tell: the IAM provider is tagged with a ledger, but these settings lead to none",
				ErrOtherCluster)
		}
		return nil
	}
	e.MemberUID = "" // authorizeDestroy has judged the Cluster object already.
	_, err := l.authorizePublish(e)
	if err != nil && !errors.Is(err, ErrNeedsToken) && hasNoLedger {
		// The error from authorizePublish would speak of a ledger that does not exist.
		return fmt.Errorf("%w: this cluster signs with none of the keys at the issuer URL (%s)", ErrOtherCluster, e.Hosting.PublicKeys)
	}
	return err
}

// HasMovedFrom reports whether the ledger now serves documents in another place.
// A teardown of the old place must then not mark the ledger, because that would stop the issuer in the new place.
func (l Ledger) HasMovedFrom(place Place) bool {
	return areKnownToDiffer(string(l.Hosting.Place), string(place))
}

// checkNotMoved keeps the teardown of an old place from deleting the providers of an issuer that is live in a new one.
func (l Ledger) checkNotMoved(h HostingEvidence) error {
	isTaggedByOther := l.ID != "" && l.IsOtherThan(h.Provider.Ledger)
	if h.Place == Elsewhere {
		// The ledger of an issuer that is hosted elsewhere never tags the provider, so the tag may be left from long ago.
		// It counts only while the issuer URL still serves keys, and no teardown has begun.
		isTaggedByOther = isTaggedByOther && h.PublicKeys.Len() > 0 && !l.IsInTeardown()
	}
	switch {
	case l.HasMovedFrom(h.Place):
		return fmt.Errorf("%w: the ledger says %s", ErrMoved, l.Hosting.Place)
	case h.IsServedFromOtherPlace:
		return fmt.Errorf("%w, or a cache is out of date: its URL answers with documents that are not those of %s", ErrMoved, h.Place)
	case isTaggedByOther:
		return fmt.Errorf("%w: its provider is tagged with another ledger", ErrMoved)
	}
	return nil
}

// Withdraw marks the start of a teardown. No process creates a provider afterwards, but the keys are still kept up to date.
func (l Ledger) Withdraw() Ledger {
	l.Withdrawn = l.Withdrawn.orThisWrite()
	return l
}

// IsInTeardown reports whether a teardown has begun or finished.
func (l Ledger) IsInTeardown() bool { return l.Withdrawn.IsSet() || l.Destroyed.IsSet() }

// Destroy marks the issuer as destroyed. No key is published afterwards.
func (l Ledger) Destroy() Ledger {
	l.Destroyed = l.Destroyed.orThisWrite()
	return l
}

// Revive clears the marks of Withdraw and Destroy.
func (l Ledger) Revive() Ledger {
	l.Withdrawn = Timestamp{}
	l.Destroyed = Timestamp{}
	return l
}
