package inject

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
)

// A jsonPatch is a JSON Patch (RFC 6902) that is being written.
// It can only add items to lists, so it cannot erase a field of the pod that this version of irsad does not know.
type jsonPatch []byte

// A listPosition is the last segment of a JSON Pointer into a list.
type listPosition string

const (
	atStart listPosition = "0"
	atEnd   listPosition = "-"
)

// typicalPatchSize is enough for a pod of a few containers, so that most patches take a single allocation.
const typicalPatchSize = 3 << 10

// addItem adds the encoded item to the list at listPath, and creates the list if it does not exist.
// listPath is not escaped, so it must never hold text from a user.
func (p *jsonPatch) addItem(listPath string, listExists bool, position listPosition, item []byte) {
	if *p == nil {
		*p = append(make(jsonPatch, 0, typicalPatchSize), '[')
	} else {
		p.write(",")
	}
	p.write(`{"op":"add","path":"`, listPath)
	if listExists {
		p.write("/", string(position), `","value":`)
		*p = append(*p, item...)
		p.write("}")
	} else {
		p.write(`","value":[`)
		*p = append(*p, item...)
		p.write("]}")
	}
}

func (p *jsonPatch) write(parts ...string) {
	for _, part := range parts {
		*p = append(*p, part...)
	}
}

// finish returns the complete patch, or nil if nothing was added.
func (p *jsonPatch) finish() []byte {
	if *p == nil {
		return nil
	}
	return append(*p, ']')
}

func encode[T envVar | volumeMount | corev1.Volume](item T) []byte {
	encoded, _ := json.Marshal(item) // Encoding these types cannot fail.
	return encoded
}
