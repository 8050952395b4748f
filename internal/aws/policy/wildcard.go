package policy

import "strings"

// Like matches as IAM's StringLike does: * stands for any text, and ? for one character.
func Like(pattern, text string) bool {
	wanted, got := []rune(pattern), []rune(text)
	var inPattern, inText int
	// After a mismatch, the last star takes one more character, and matching resumes behind it.
	lastStar, starEnd := -1, 0
	for inText < len(got) {
		switch {
		case inPattern < len(wanted) && wanted[inPattern] == '*':
			lastStar = inPattern
			starEnd = inText
			inPattern++
		case inPattern < len(wanted) && (wanted[inPattern] == '?' || wanted[inPattern] == got[inText]):
			inPattern++
			inText++
		case lastStar >= 0:
			starEnd++
			inPattern = lastStar + 1
			inText = starEnd
		default:
			return false
		}
	}
	return strings.Trim(string(wanted[inPattern:]), "*") == ""
}

// HasWildcard reports whether text has a * or a ?.
func HasWildcard(text string) bool { return strings.ContainsAny(text, "*?") }
