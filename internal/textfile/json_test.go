package textfile

import (
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// A resource name that lost a no-break space on its way to IAM would name another resource.
func TestJSONKeepsEveryCharacter(t *testing.T) {
	const policy = "{\r\n\t\"Resource\": \"a\u00a0b\u200bc\ufeffd # e // f\"\r\n}"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(policy)
	if err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct{ saved, want string }{
		"UTF-8":         {policy, policy},
		"a BOM":         {"\ufeff" + policy, policy},
		"UTF-16":        {utf16, policy},
		"comment lines": {"# ours\r\n  // prod\n" + policy, "\r\n\n" + policy},
	} {
		if got, isObject := JSON([]byte(test.saved)); string(got) != test.want || !isObject {
			t.Errorf("%s: got %q, %t", name, got, isObject)
		}
	}
}
