package token

import (
	"strings"
	"testing"
)

func FuzzToken(f *testing.F) {
	const subject = "system:serviceaccount:shop:api"
	token := signed(subject)
	f.Add([]byte(token))
	f.Add([]byte("# api\r\n  " + token + "\r\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		text, err := InFile(data)
		parsed, malformed := Parse(text)
		if err != nil || malformed != nil {
			if malformed != nil && strings.Contains(malformed.Error(), "eyJ") {
				t.Fatalf("the error quotes the token: %v", malformed)
			}
			return
		}
		if parsed.IsSignedByAny(verifying) && parsed.Subject != subject {
			t.Fatalf("a token for %q verifies, which was never signed", parsed.Subject)
		}
		if !strings.HasPrefix(text, jwtStart) {
			return
		}
		if again, err := InFile([]byte(text + "\r\n")); err != nil || again != text {
			t.Fatalf("%q, saved again, reads as %q, %v", text, again, err)
		}
	})
}
