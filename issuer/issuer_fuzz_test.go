package issuer

import (
	"net/url"
	"strings"
	"testing"

	"github.com/irsad/irsad/internal/testkeys"
)

func FuzzNew(f *testing.F) {
	for _, seed := range []string{
		"https://oidc.example.com/a/b",
		"https://b.s3.eu-west-1.amazonaws.com",
		"https://[2001:db8::1]:8443",
		"https://[2001:db8::1%25a]",
		"https://a.example.com/%41",
	} {
		f.Add(seed, "keys.json")
	}
	f.Fuzz(func(t *testing.T, rawURL, jwksPath string) {
		iss, err := New(rawURL, jwksPath)
		if err != nil {
			return
		}
		if iss.URL() != rawURL || "https://"+iss.Name() != rawURL {
			t.Fatalf("tokens would have %q, and IAM %q", iss.URL(), iss.Name())
		}
		if strings.ContainsAny(iss.JWKSURL(), "*?$%\"'\\ \n;&<>()") {
			t.Fatalf("a policy or a shell would interpret %q", iss.JWKSURL())
		}
		if document, err := iss.checkDiscovery(iss.Discovery()); err != nil || document.JWKSURI != iss.JWKSURL() {
			t.Fatalf("its own discovery document gives %q, %v", document.JWKSURI, err)
		}
	})
}

func FuzzDiscovery(f *testing.F) {
	iss := testkeys.Must(New("https://oidc.example.com", "keys.json"))
	f.Add(iss.Discovery())
	f.Fuzz(func(t *testing.T, body []byte) {
		document, err := iss.checkDiscovery(body)
		if err != nil {
			return
		}
		next, err := url.Parse(document.JWKSURI)
		if err != nil || document.Issuer != iss.URL() || next.Scheme != "https" || next.User != nil || next.Port() != "" && next.Port() != "443" {
			t.Fatalf("irsad would fetch %q for %q: %v", document.JWKSURI, document.Issuer, err)
		}
	})
}
