package token

import (
	"strings"
	"testing"
)

func FuzzToken(f *testing.F) {
	const subject = "system:serviceaccount:shop:api"
	token := signed(subject)
	f.Add([]byte(token))
	f.Add([]byte("Bearer " + token[:64] + "\n" + token[64:128] + "\n" + token[128:]))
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
		if again, err := InFile([]byte(text + "\r\n")); err != nil || again != text {
			t.Fatalf("%q, saved again, reads as %q, %v", text, again, err)
		}
	})
}
