package yamlfile

import (
	"testing"

	"go.yaml.in/yaml/v3"
)

// FuzzDocuments walks what is accepted as a reader would, through every alias.
func FuzzDocuments(f *testing.F) {
	for _, seed := range []string{
		"a: &a [b, {c: d}]\n<<: {e: *a}\n---\n- *a",
		"&a [*a]",
		"a: &a [x, x]\nb: &b [*a, *a]\nc: [*b, *b]",
		"&k a: b\n*k : c",
		"? [a]\n: b",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		documents, _ := Documents(data, "")
		left := maxAliasedSize + 4*nodeSize*(len(data)+1)
		var walk func(node *yaml.Node, depth int)
		walk = func(node *yaml.Node, depth int) {
			node = Resolve(node)
			left -= nodeSize + len(node.Value)
			if left < 0 || depth > maxDepth {
				t.Fatalf("at the depth %d, %d bytes are left", depth, left)
			}
			keys := map[string]bool{}
			for i, child := range node.Content {
				if key := Resolve(child).Value; node.Kind == yaml.MappingNode && i%2 == 0 {
					if keys[key] {
						t.Fatalf("the key %q is there twice", key)
					}
					keys[key] = true
				}
				walk(child, depth+1)
			}
		}
		for _, document := range documents {
			walk(document, 0)
		}
	})
}
