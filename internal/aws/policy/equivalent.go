package policy

import (
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Equivalent compares two documents by meaning, because IAM may return a policy in another form than it was given.
func Equivalent(a, b string) bool {
	left, right := jsontext.Value(a), jsontext.Value(b)
	return left.IsValid() && right.IsValid() && canonical(left) == canonical(right)
}

// canonical drops what IAM ignores: all order, the list around a single item, and whether a scalar has quotes.
// The value is valid JSON, so decoding it as its own kind cannot fail.
func canonical(valid jsontext.Value) string {
	var parts []string
	switch valid.Kind() {
	case jsontext.KindBeginObject:
		var members map[string]jsontext.Value
		_ = json.Unmarshal(valid, &members)
		for name, value := range members {
			parts = append(parts, strconv.Quote(name)+":"+canonical(value))
		}
	case jsontext.KindBeginArray:
		var items []jsontext.Value
		_ = json.Unmarshal(valid, &items)
		for _, item := range items {
			parts = append(parts, canonical(item))
		}
		if len(parts) == 1 {
			return parts[0]
		}
	case jsontext.KindString:
		var text string
		_ = json.Unmarshal(valid, &text)
		return strconv.Quote(text)
	default:
		return strconv.Quote(strings.TrimSpace(string(valid)))
	}
	slices.Sort(parts)
	return valid.Kind().String() + strings.Join(parts, ",") + ")"
}
