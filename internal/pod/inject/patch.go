package inject

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
)

// A patch is a JSON Patch under way. It can only add an item to a list, so it
// cannot erase a field that this build does not know.
type patch []byte

// insert takes paths of irsad's own making. Users' text is only ever in item.
func (p *patch) insert(list string, listExists bool, position string, item []byte) {
	if *p == nil {
		*p = append(make(patch, 0, 3<<10), '[')
	}
	p.write(`{"op":"add","path":"`, list)
	if listExists {
		p.write("/", position, `","value":`)
		*p = append(append(*p, item...), "},"...)
	} else {
		p.write(`","value":[`)
		*p = append(append(*p, item...), "]},"...)
	}
}

func (p *patch) write(parts ...string) {
	for _, part := range parts {
		*p = append(*p, part...)
	}
}

func (p *patch) finish() []byte {
	if *p != nil {
		(*p)[len(*p)-1] = ']'
	}
	return *p
}

func encode[T variable | mount | corev1.Volume](item T) []byte {
	encoded, _ := json.Marshal(item) // these types always encode
	return encoded
}
