package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

var withoutSeparators = strings.NewReplacer("-", "", "_", "").Replace

// nearest returns the name that is the fewest edits away from typed, ignoring case, hyphens and underscores.
// names must not be empty.
func nearest(typed string, names []string) (name string, edits int) {
	typed = withoutSeparators(strings.ToLower(fmt.Sprintf("%.80s", typed)))
	distance := func(name string) int { return levenshtein.ComputeDistance(typed, withoutSeparators(name)) }
	name = slices.MinFunc(names, func(a, b string) int { return distance(a) - distance(b) })
	return name, distance(name)
}

// Suggest suggests names for a mistyped flag or command: up to three that contain it as a word,
// or else one that is at most two edits away.
func Suggest(typed string, names []string) []string {
	longer := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.Contains("-"+name+"-", "-"+typed+"-") })
	name, edits := nearest(typed, names)
	switch {
	case edits == 0:
		return []string{name}
	case len(longer) > 0 && len(longer) <= 3:
		return longer
	case edits <= min(2, len(typed)/2):
		return []string{name}
	}
	return nil
}
