package publisher

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
)

// CountKeys returns "1 key" or "N keys".
func CountKeys(set keys.Set) string {
	if set.Len() == 1 {
		return "1 key"
	}
	return fmt.Sprintf("%d keys", set.Len())
}

// DescribeKeyChange returns the details of a plan.Change to a JWKS.
func DescribeKeyChange(before, after keys.Set) (details []string) {
	for _, key := range after.Without(before).Keys() {
		details = append(details, "+ key "+key.ID())
	}
	for _, key := range before.Without(after).Keys() {
		details = append(details, "- key "+key.ID())
	}
	return details
}

// describeDiscoveryChange compares member by member, so that a plan also shows the members of another tool that will be removed.
func describeDiscoveryChange(stored []byte, iss issuer.Issuer) (details []string) {
	var before, after map[string]json.RawMessage
	if json.Unmarshal(stored, &before) != nil || json.Unmarshal(iss.Discovery(), &after) != nil || before == nil {
		return []string{"+ issuer " + iss.URL()}
	}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		// Marshalling only compacts these, as both are JSON already.
		oldValue, _ := json.Marshal(before[name])
		newValue, _ := json.Marshal(after[name])
		switch {
		case before[name] == nil:
			details = append(details, fmt.Sprintf("+ %s %s", name, newValue))
		case !bytes.Equal(oldValue, newValue):
			details = append(details, fmt.Sprintf("~ %s %.200s -> %s", name, oldValue, newValue))
		}
		delete(before, name)
	}
	if len(before) > 0 {
		details = append(details, fmt.Sprintf("- %.200s", fmt.Sprintf("%q", slices.Sorted(maps.Keys(before)))))
	}
	if len(details) == 0 {
		return []string{"~ the same members, formatted differently"}
	}
	return details
}
