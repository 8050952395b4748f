package iam

import (
	"fmt"
	"slices"
	"strings"
)

// MaxThumbprints is how many IAM keeps for a provider.
const MaxThumbprints = 5

// Want is what the provider must have. Whatever else it has, stays.
type Want struct {
	Audiences   []string
	Thumbprints []string
	// ThumbprintsOptional is set for a publicly trusted host, where STS ignores
	// thumbprints. They are then no reason to touch another's provider, or to fail.
	ThumbprintsOptional bool
	// Own are the thumbprints that irsad added before, oldest first.
	Own []string
	// Adopt is consent to change a provider that irsad did not create.
	Adopt bool
}

// A Diff is what takes a provider from its State to a Want.
type Diff struct {
	Create, Adopt     bool
	AddClientIDs      []string
	AddThumbprints    []string
	RemoveThumbprints []string

	thumbprints []string // the whole new list, as IAM takes no less
}

// IsEmpty reports whether there is nothing to do.
func (d Diff) IsEmpty() bool {
	return !d.Create && !d.Adopt && len(d.AddClientIDs) == 0 && len(d.AddThumbprints) == 0
}

// Compare works out the change. It removes nothing but irsad's own thumbprints,
// and those only to make room.
func Compare(state State, want Want) (Diff, error) {
	diff := Diff{
		Create:         !state.Exists,
		Adopt:          state.Exists && !state.Ours && want.Adopt,
		AddClientIDs:   without(want.Audiences, state.ClientIDs),
		AddThumbprints: without(want.Thumbprints, state.Thumbprints),
	}
	if state.Exists && !state.Ours && !want.Adopt {
		return Diff{}, foreignError(diff, want)
	}

	if excess := len(state.Thumbprints) + len(diff.AddThumbprints) - MaxThumbprints; excess > 0 {
		gone := without(want.Own, state.Thumbprints)
		spare := without(want.Own, slices.Concat(gone, want.Thumbprints))
		switch {
		case len(spare) >= excess:
			diff.RemoveThumbprints = spare[:excess]
		case want.ThumbprintsOptional:
			diff.AddThumbprints = nil
		default:
			return Diff{}, fmt.Errorf("the provider has no room for the thumbprint %s: IAM keeps %d, and irsad removes only its own; remove one with `aws iam update-open-id-connect-provider-thumbprint`",
				strings.Join(diff.AddThumbprints, ", "), MaxThumbprints)
		}
	}
	diff.thumbprints = slices.Concat(without(state.Thumbprints, diff.RemoveThumbprints), diff.AddThumbprints)
	return diff, nil
}

// foreignError is nil if someone else's provider works as it is.
func foreignError(diff Diff, want Want) error {
	var lacks []string
	for _, audience := range diff.AddClientIDs {
		lacks = append(lacks, "the audience "+audience)
	}
	if !want.ThumbprintsOptional {
		for _, thumbprint := range diff.AddThumbprints {
			lacks = append(lacks, "the thumbprint "+thumbprint)
		}
	}
	if len(lacks) == 0 {
		return nil
	}
	return fmt.Errorf("the provider lacks %s, and irsad did not create it; pass --adopt to add that and keep all else, or --no-iam to leave the provider to its owner", strings.Join(lacks, " and "))
}

func without(list, unwanted []string) []string {
	var rest []string
	for _, item := range list {
		if !slices.Contains(unwanted, item) && !slices.Contains(rest, item) {
			rest = append(rest, item)
		}
	}
	return rest
}
