package textfile

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"slices"
	"strings"
	"testing"
)

func sameBlocks(a, b []Block) bool {
	return slices.EqualFunc(a, b, func(a, b Block) bool { return a.Label == b.Label && bytes.Equal(a.Bytes, b.Bytes) })
}

func FuzzPEM(f *testing.F) {
	const block = "-----BEGIN PUBLIC KEY-----\nAAECAwQFBgcICQ==\n-----END PUBLIC KEY-----\n"
	for _, seed := range []string{block, "text\r\n" + block + "# " + block, strings.ReplaceAll(block+block, "\n", `\n`), "\xff\xfe-\x00", base64.StdEncoding.EncodeToString([]byte(block))} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		blocks, err := PEM(data)
		if err != nil {
			if len(err.Error()) > 200 {
				t.Fatalf("the error may quote the file: %v", err)
			}
			return
		}
		var clean []byte
		for _, b := range blocks {
			clean = append(clean, pem.EncodeToMemory(&pem.Block{Type: b.Label, Bytes: b.Bytes})...)
		}
		for _, saved := range []string{string(clean), strings.ReplaceAll(string(clean), "\n", "\r\n\t"), base64.StdEncoding.EncodeToString(clean)} {
			if again, err := PEM([]byte(saved)); err != nil || !sameBlocks(again, blocks) {
				t.Fatalf("%v, saved as %q, reads as %v, %v", blocks, saved, again, err)
			}
		}
	})
}

func FuzzJSON(f *testing.F) {
	f.Add([]byte("{\r\n\"a\": \"# b\",\n \"c\": [\"//\"]}"))
	f.Add([]byte("```json\n// a\n{}\n```"))
	f.Fuzz(func(t *testing.T, data []byte) {
		text, isObject := JSON(data)
		var before, after bytes.Buffer
		if json.Compact(&before, data) != nil || before.Bytes()[0] != '{' || bytes.ContainsAny(data, "\ufeff\u200b\u00a0") {
			return
		}
		if err := json.Compact(&after, text); err != nil || !isObject || before.String() != after.String() {
			t.Fatalf("sound JSON became %q, %v", text, err)
		}
	})
}
