package ledger

import (
	"errors"
	"fmt"
	"slices"

	"github.com/irsad/irsad/keys"
)

// HostingEvidence is what a teardown can see of who hosts the issuer now.
type HostingEvidence struct {
	// Place is the one that the teardown's settings name.
	Place Place
	// PublicKeys are those that the issuer URL gives. IsSilent is whether it gave no answer at all.
	PublicKeys keys.Set
	IsSilent   bool
	// IsAnswerOthers is whether those keys come from other hosting than Place.
	IsAnswerOthers bool
	Provider       ProviderTags
}

// authorizeDestroy takes a zero Ledger where there is none.
func (l Ledger) authorizeDestroy(e Evidence) error {
	if l.ID != "" && l.isAnotherMembers(e) {
		return ErrOtherMember
	}
	if err := l.checkNames(e.Sighting); err != nil {
		return err
	}
	if err := l.checkSourcesToDestroy(e); err != nil {
		return err
	}
	return l.checkNotMoved(e.Hosting)
}

func (l Ledger) checkSourcesToDestroy(e Evidence) error {
	shown := slices.Concat(e.FromCluster.Keys(), e.FromFiles.Keys())
	if len(shown) == 0 {
		return nil
	}
	if len(l.held()) == 0 {
		// Where the ledger has no keys to compare, those at the issuer URL stand in.
		l = Ledger{Owner: l.Owner}.withKeys(e.Hosting.PublicKeys, Stamp{})
	}
	if len(l.held()) == 0 {
		if e.Hosting.IsSilent && l.Owner.Term == "" && e.Hosting.Provider.Ledger != "" {
			return fmt.Errorf("%w, as far as irsad can tell: the provider was made from a ledger that these settings do not lead to", ErrOtherCluster)
		}
		return nil
	}
	e.MemberUID = ""
	_, err := l.authorizePublish(e)
	if err != nil && !errors.Is(err, ErrNeedsToken) && l.Owner.Term == "" {
		return fmt.Errorf("%w: this cluster signs with none of the keys at the issuer URL (%s)", ErrOtherCluster, e.Hosting.PublicKeys)
	}
	return err
}

// IsKeptForOtherHosting reports whether the same ledger now serves another place, which a teardown's mark would stop.
func (l Ledger) IsKeptForOtherHosting(place Place) bool {
	return differ(string(l.Hosting.Place), string(place))
}

func (l Ledger) checkNotMoved(h HostingEvidence) error {
	namesAnother := l.ID != "" && l.IsOtherThan(h.Provider.Ledger)
	if h.Place == Elsewhere { // Such a ledger never marks the provider, so a tag speaks only of hosting that still answers.
		namesAnother = namesAnother && h.PublicKeys.Len() > 0 && !l.IsLeaving()
	}
	switch {
	case l.IsKeptForOtherHosting(h.Place):
		return fmt.Errorf("%w: the ledger says %s", ErrMoved, l.Hosting.Place)
	case h.IsAnswerOthers:
		return fmt.Errorf("%w, or a cache before it lags: its URL answers with documents that are not those of %s", ErrMoved, h.Place)
	case namesAnother:
		return fmt.Errorf("%w: its provider is tagged with another ledger", ErrMoved)
	}
	return nil
}

// Withdraw begins a teardown. No process then makes a provider, but the keys stay current.
func (l Ledger) Withdraw() Ledger {
	l.Withdrawn = l.Withdrawn.while(true)
	return l
}

// IsLeaving reports whether a teardown has begun.
func (l Ledger) IsLeaving() bool { return l.Withdrawn.IsSet() || l.Destroyed.IsSet() }

// Destroy ends a teardown, and leaves no key published.
func (l Ledger) Destroy() Ledger {
	l.Destroyed = l.Destroyed.while(true)
	return l
}

// Revive calls a teardown off, or undoes it.
func (l Ledger) Revive() Ledger {
	l.Withdrawn, l.Destroyed = Stamp{}, Stamp{}
	return l
}
