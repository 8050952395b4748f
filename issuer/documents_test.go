package issuer

import "testing"

func TestMembersOfADiscoveryDocumentAreCaseSensitive(t *testing.T) {
	for text, want := range map[string]string{
		`{"issuer": "https://a.example"}`:                                "https://a.example",
		`{"Issuer": "https://a.example"}`:                                "",
		`{"issuer": "https://a.example", "ISSUER": "https://b.example"}`: "https://a.example",
	} {
		if document, err := ParseDiscovery([]byte(text)); err != nil || document.Issuer != want {
			t.Errorf("%s: got the issuer %q and %v, want %q", text, document.Issuer, err, want)
		}
	}
}
