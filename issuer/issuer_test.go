package issuer

import (
	"bytes"
	"cmp"
	"strings"
	"testing"

	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/keys"
)

func TestURLs(t *testing.T) {
	for url, refusal := range map[string]string{
		"https://oidc.example.com":                                  "",
		"https://oidc.example.com/Clusters/c_1.a":                   "",
		"https://b.s3.eu-west-1.amazonaws.com/a.b":                  "",
		"https://s3.eu-west-1.amazonaws.com/dotted.bucket":          "",
		"https://oidc.eks.eu-west-1.amazonaws.com/id/ABC":           "",
		"https://example.com/" + strings.Repeat("a", 235):           "",
		"https://example.com/" + strings.Repeat("a", 236):           "256 characters",
		"http://oidc.example.com":                                   "must start with https://",
		"oidc.example.com":                                          "must start with https://",
		"https://":                                                  "no valid host",
		"https://a_b.example.com":                                   "no valid host",
		"https://" + strings.Repeat("a", 64) + ".example.com":       "no valid host",
		"https://oidc.example.com/":                                 "use https://oidc.example.com",
		"https://OIDC.example.com":                                  "capitals",
		"https://oidc.example.com?":                                 "query",
		"https://oidc.example.com/a#b":                              "fragment",
		"https://me:hunter2@oidc.example.com":                       "user name",
		"https://oidc.example.com/a//b":                             "empty",
		"https://oidc.example.com/a/../b":                           `".."`,
		"https://oidc.example.com/a*":                               "specially",
		"https://oidc.example.com/%61":                              "specially",
		"https://oidc.example.com/${x}":                             "specially",
		"https://oidc.example.com/.well-known/openid-configuration": "use https://oidc.example.com",
		"https://oidc.example.com/keys.json":                        "the JWKS's address",
		"https://oidc.example.com:443":                              "has a port",
		"https://oidc.example.com:":                                 "invalid port",
		"https://oidc.example.com.s3.eu-west-1.amazonaws.com":       "dots (oidc.example.com)",
		"https://a.b.s3.amazonaws.com":                              "dots (a.b)",
		"https://a.b.s3.cn-north-1.amazonaws.com.cn":                "dots (a.b)",
		"https://b.s3-website.eu-west-1.amazonaws.com":              "website",
		"https://kubernetes.default.svc":                            "private host",
		"https://kubernetes.default.svc.cluster.local":              "private host",
		"https://localhost":                                         "private host",
		"https://10.0.0.1":                                          "private host",
		"https://[::1]":                                             "private host",
	} {
		iss, err := New(url, "keys.json")
		if err == nil {
			err = iss.CheckPublic()
		}
		switch {
		case refusal == "" && (err != nil || iss.URL() != url || "https://"+iss.Name() != url):
			t.Errorf("%s: got %q, %v", url, iss.URL(), err)
		case refusal != "" && (err == nil || !strings.Contains(err.Error(), refusal) || strings.Contains(err.Error(), "hunter2")):
			t.Errorf("%s: want a refusal with %q, got %v", url, refusal, err)
		}
	}
}

func TestJWKSPaths(t *testing.T) {
	for path, ok := range map[string]bool{"openid/v1/jwks": true, "": false, "*": false, "../keys.json": false, DiscoveryPath: false} {
		iss, err := New("https://localhost:8443", path)
		if (err == nil) != ok || ok && iss.JWKSURL() != "https://localhost:8443/"+path {
			t.Errorf("%q: got %s, %v", path, iss.JWKSURL(), err)
		}
	}
}

func TestDiscovery(t *testing.T) {
	got := strings.Join(strings.Fields(string(testkeys.Must(New("https://oidc.example.com/c1", "keys.json")).Discovery())), "")
	want := `{"issuer":"https://oidc.example.com/c1","jwks_uri":"https://oidc.example.com/c1/keys.json",` +
		`"authorization_endpoint":"urn:kubernetes:programmatic_authorization","response_types_supported":["id_token"],` +
		`"subject_types_supported":["public"],"id_token_signing_alg_values_supported":["ES256","ES384","ES512","RS256"],` +
		`"claims_supported":["aud","exp","iat","iss","sub"]}`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestJWKSIsSortedAndStable(t *testing.T) {
	a, b := testkeys.New(), testkeys.New()
	document := JWKS(testkeys.Set(a, b))
	if !bytes.Equal(document, JWKS(testkeys.Set(b, a, b))) {
		t.Error("the order of the keys shows in the bytes")
	}
	if cmp.Compare(a.ID(), b.ID()) != cmp.Compare(bytes.Index(document, []byte(a.ID())), bytes.Index(document, []byte(b.ID()))) {
		t.Errorf("not sorted by ID: %s", document)
	}
	if read, err := keys.ParseJWKS(document); err != nil || !read.Equal(testkeys.Set(a, b)) {
		t.Errorf("reads back as %v, %v", read, err)
	}
}

// A zone may hold quotes and wildcards, and is spelt differently in a URL and in an ARN.
func TestAddressWithAZoneIsRefused(t *testing.T) {
	if _, err := New("https://[2001:db8::1%25*]", "keys.json"); err == nil || !strings.Contains(err.Error(), "zone") {
		t.Errorf("got %v", err)
	}
	if _, err := New("https://[2001:db8::1]", "keys.json"); err != nil {
		t.Error(err)
	}
}

// Brackets fit no IAM tag, and STS is not known to reach IPv6.
func TestIPv6AddressIsNoIssuerForSTS(t *testing.T) {
	for host, isRefused := range map[string]bool{"[2001:db8::1]": true, "[::ffff:192.0.2.1]": true, "192.0.2.1": false} {
		iss, err := New("https://"+host, "keys.json")
		if err != nil || (iss.CheckPublic() != nil) != isRefused {
			t.Errorf("%s: got %v, %v", host, err, iss.CheckPublic())
		}
	}
}
