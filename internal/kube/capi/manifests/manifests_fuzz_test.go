package manifests

import "testing"

// FuzzFilter requires that whatever is accepted can be read again, and is then left as it is.
func FuzzFilter(f *testing.F) {
	for settings := range usersFilesAndPatches {
		f.Add(withControlPlane(settings))
		f.Add(clusterOfClass + "---\n" + class("", settings))
	}
	f.Fuzz(func(t *testing.T, input string) {
		if _, err := filterWith(input, Options{}); err == nil {
			mustFilter(t, input, Options{})
		}
	})
}
