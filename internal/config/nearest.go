package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

var folded = strings.NewReplacer("-", "", "_", "").Replace

// nearest ignores case, hyphens and underscores. It needs at least one name.
func nearest(typed string, names []string) (name string, edits int) {
	typed = folded(strings.ToLower(fmt.Sprintf("%.80s", typed)))
	distance := func(name string) int { return levenshtein.ComputeDistance(typed, folded(name)) }
	name = slices.MinFunc(names, func(a, b string) int { return distance(a) - distance(b) })
	return name, distance(name)
}

// Meant returns the names that a mistyped flag or command may stand for: a few that have it as a
// word, or else one that is a slip or two away.
func Meant(typed string, names []string) []string {
	longer := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.Contains("-"+name+"-", "-"+typed+"-") })
	switch name, edits := nearest(typed, names); {
	case edits == 0:
		return []string{name}
	case len(longer) > 0 && len(longer) <= 3:
		return longer
	case edits <= min(2, len(typed)/2):
		return []string{name}
	}
	return nil
}
