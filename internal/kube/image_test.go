package kube

import "testing"

func TestAnImageNeedsATagOrADigest(t *testing.T) {
	for text, want := range map[string]Image{
		"example.com:5000/a/irsad:v1.2": {Repository: "example.com:5000/a/irsad", Tag: "v1.2"},
		"irsad@sha256:0a":               {Repository: "irsad", Digest: "sha256:0a"},
		"irsad:1@sha256:0a":             {Repository: "irsad", Tag: "1", Digest: "sha256:0a"},
		"example.com:5000/irsad":        {},
		"irsad:1 --privileged":          {},
		"":                              {},
	} {
		if got, err := ParseImage(text); got != want || (err != nil) != (want == Image{}) {
			t.Errorf("%q: want %v, got %v and %v", text, want, got, err)
		}
	}
}
