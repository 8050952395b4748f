package iam

import (
	"fmt"
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/lists"
	"github.com/irsad/irsad/internal/shell"
)

// MaxThumbprints is how many IAM keeps for a provider.
const MaxThumbprints = 5

// A Tag is a tag of a provider or of a role.
type Tag struct {
	Key, Value string
}

// Want is what the provider must have. Whatever else the provider has is left alone.
type Want struct {
	Audiences   []string
	Thumbprints []string
	// ThumbprintsOptional is set for a publicly trusted host, where STS ignores
	// thumbprints. Missing ones are then no reason to change someone else's provider, or to fail.
	ThumbprintsOptional bool
	// Own are the thumbprints that irsad added before, oldest first.
	Own []string
	// Retire lists the thumbprints in Own that have long been out of use.
	Retire []string
	// Distrust lists the thumbprints of CAs that were replaced. They are removed at once, whoever added them.
	Distrust []string
	Tags     []Tag
	// Adopt is consent to change a provider that irsad did not create.
	Adopt bool
}

// A Diff is what takes a provider from its State to a Want.
type Diff struct {
	Create, Adopt     bool
	SetTags           []Tag
	AddClientIDs      []string
	AddThumbprints    []string
	RemoveThumbprints []string

	// thumbprints is the whole new list, because IAM can only replace the list as a whole.
	thumbprints []string
}

// IsEmpty reports whether there is nothing to do.
func (d Diff) IsEmpty() bool { return !d.ChangesTrust() && !d.Adopt && len(d.SetTags) == 0 }

// ChangesTrust reports whether STS would accept other tokens afterwards.
func (d Diff) ChangesTrust() bool {
	return d.Create || len(d.AddClientIDs) > 0 || d.ChangesThumbprints()
}

// ChangesThumbprints reports whether the provider's list of thumbprints changes.
func (d Diff) ChangesThumbprints() bool { return len(d.AddThumbprints)+len(d.RemoveThumbprints) > 0 }

// HasTrustOf reports whether both make the same change to the tokens that STS accepts. Tags do not count.
func (d Diff) HasTrustOf(other Diff) bool {
	return d.Create == other.Create && slices.Equal(d.AddClientIDs, other.AddClientIDs) && slices.Equal(d.thumbprints, other.thumbprints)
}

// Compare works out the change. It removes only the thumbprints of a CA that was replaced, and those that irsad added:
// once they are retired, or when the list is full.
func Compare(state State, want Want) (Diff, error) {
	diff := Diff{
		Create:         !state.Exists,
		Adopt:          state.Exists && !state.Ours && want.Adopt,
		AddClientIDs:   lists.Union(lists.Without(want.Audiences, state.ClientIDs...)),
		AddThumbprints: lists.Union(lists.Without(want.Thumbprints, state.Thumbprints...)),
	}
	if state.Exists && !state.Ours && !want.Adopt {
		return Diff{}, foreignError(diff, want)
	}
	diff.SetTags = slices.DeleteFunc(slices.Clone(want.Tags), func(tag Tag) bool { return slices.Contains(state.Tags, tag) })
	var distrusted []string
	if len(want.Thumbprints) > 0 { // IAM does not accept an empty list.
		distrusted = lists.Without(want.Distrust, state.Lacks(want.Distrust)...)
		state.Thumbprints = lists.Without(state.Thumbprints, distrusted...)
	}

	if excess := len(state.Thumbprints) + len(diff.AddThumbprints) - MaxThumbprints; excess > 0 {
		removable := lists.Without(want.Own, slices.Concat(state.Lacks(want.Own), want.Thumbprints)...)
		switch {
		case len(removable) >= excess:
			diff.RemoveThumbprints = removable[:excess]
		case want.ThumbprintsOptional:
			diff.AddThumbprints = nil
		default:
			return Diff{}, fmt.Errorf("the provider has no room for the thumbprint %s: IAM keeps %d, and irsad removes only its own; "+
				"remove one with `aws iam update-open-id-connect-provider-thumbprint`",
				strings.Join(diff.AddThumbprints, ", "), MaxThumbprints)
		}
	}
	// A retired thumbprint is removed only if the provider had all the wanted ones before this change.
	if len(want.Thumbprints) > 0 && len(state.Lacks(want.Thumbprints)) == 0 {
		diff.RemoveThumbprints = lists.Without(want.Retire, slices.Concat(state.Lacks(want.Retire), want.Thumbprints)...)
	}
	diff.thumbprints = lists.Union(lists.Without(state.Thumbprints, diff.RemoveThumbprints...), diff.AddThumbprints)
	diff.RemoveThumbprints = append(diff.RemoveThumbprints, distrusted...)
	return diff, nil
}

// Lacks returns those of thumbprints that the provider does not have.
func (s State) Lacks(thumbprints []string) []string {
	return lists.Without(thumbprints, s.Thumbprints...)
}

// foreignError says what a provider that irsad does not manage lacks. It returns nil if the provider works as it is.
func foreignError(diff Diff, want Want) error {
	var lacks []string
	var flags string
	for _, audience := range diff.AddClientIDs {
		lacks = append(lacks, "the audience "+audience)
		flags += " --audience=" + shell.Quote(audience)
	}
	if !want.ThumbprintsOptional {
		for _, thumbprint := range diff.AddThumbprints {
			lacks = append(lacks, "the thumbprint "+thumbprint)
		}
	}
	if len(lacks) == 0 {
		return nil
	}
	return fmt.Errorf("the provider lacks %s, and irsad did not create it; "+
		"pass --adopt%s to add that and keep all else, or --no-iam to leave the provider to its owner",
		strings.Join(lacks, " and "), flags)
}
