package role

import (
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// isSamePolicy compares by meaning, as IAM may return a policy in another form each time.
func isSamePolicy(a, b string) bool {
	left, right := jsontext.Value(a), jsontext.Value(b)
	return left.IsValid() && right.IsValid() && meaningOf(left) == meaningOf(right)
}

// meaningOf drops what IAM ignores: all order, the list around one item, and whether a scalar has quotes.
func meaningOf(valid jsontext.Value) string {
	var members map[string]jsontext.Value
	var items []jsontext.Value
	var parts []string
	switch text := strings.TrimSpace(string(valid)); {
	case valid.Kind() == jsontext.KindBeginObject && json.Unmarshal(valid, &members) == nil:
		for name, value := range members {
			parts = append(parts, strconv.Quote(name)+":"+meaningOf(value))
		}
	case valid.Kind() == jsontext.KindBeginArray && json.Unmarshal(valid, &items) == nil:
		for _, item := range items {
			parts = append(parts, meaningOf(item))
		}
		if len(parts) == 1 {
			return parts[0]
		}
	case valid.Kind() == jsontext.KindString && json.Unmarshal(valid, &text) == nil:
		fallthrough
	default:
		return strconv.Quote(text)
	}
	slices.Sort(parts)
	return valid.Kind().String() + strings.Join(parts, ",") + ")"
}
