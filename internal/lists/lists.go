// Package lists treats short lists of strings as sets. Nothing changes its arguments.
package lists

import "slices"

// Union has each item once, in the order of first appearance.
func Union(lists ...[]string) (all []string) {
	for _, item := range slices.Concat(lists...) {
		if !slices.Contains(all, item) {
			all = append(all, item)
		}
	}
	return all
}

// SortedUnion has each item once, in order.
func SortedUnion(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// Without keeps the order of the rest.
func Without(list []string, unwanted ...string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(item string) bool { return slices.Contains(unwanted, item) })
}
