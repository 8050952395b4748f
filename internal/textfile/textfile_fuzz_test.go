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
	inSecret := base64.StdEncoding.EncodeToString([]byte(block))
	for _, seed := range []string{block, "text\r\n" + block + "# " + block, strings.ReplaceAll(block, "\n", `\n`), "\xff\xfe-\x00", inSecret} {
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
		for _, block := range blocks {
			clean = append(clean, pem.EncodeToMemory(&pem.Block{Type: block.Label, Bytes: block.Bytes})...)
		}
		indented := strings.ReplaceAll(string(clean), "\n", "\r\n\t")
		for _, saved := range []string{string(clean), indented, base64.StdEncoding.EncodeToString(clean)} {
			if again, err := PEM([]byte(saved)); err != nil || !sameBlocks(again, blocks) {
				t.Fatalf("%v, saved as %q, reads as %v, %v", blocks, saved, again, err)
			}
		}
	})
}

func FuzzJSON(f *testing.F) {
	f.Add([]byte("{\r\n\"a\": \"# b\",\n \"c\": [\"//\"]}"))
	f.Add([]byte("// a\n{\"\u00a0\": 1}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		text, _ := JSON(data)
		if json.Valid(data) && !bytes.Equal(text, data) {
			t.Fatalf("valid JSON became %q", text)
		}
	})
}
