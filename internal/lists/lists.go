// Package lists treats short lists of strings as sets, with [Union] and [Without]. No function changes its arguments.
package lists

import "slices"

// Union returns each item once, in the order of first appearance.
func Union(lists ...[]string) (all []string) {
	for _, item := range slices.Concat(lists...) {
		if !slices.Contains(all, item) {
			all = append(all, item)
		}
	}
	return all
}

// SortedUnion returns each item once, sorted.
func SortedUnion(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// Without returns the items of list that are not unwanted, in their order.
func Without(list []string, unwanted ...string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(item string) bool { return slices.Contains(unwanted, item) })
}
