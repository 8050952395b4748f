package policy

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Encode writes the Raw statements on one line, as IAM takes them.
func (p Policy) Encode() string {
	written := struct {
		Version   string `json:",omitzero"`
		ID        string `json:"Id,omitzero"`
		Statement []jsontext.Value
	}{Version: p.Version, ID: p.ID}
	for _, s := range p.Statements {
		written.Statement = append(written.Statement, s.Raw)
	}
	data, err := json.Marshal(written)
	if err != nil {
		panic(err) // JSON that was parsed before always encodes
	}
	return escapeBeyondLatin1(string(data))
}

// escapeBeyondLatin1 is needed as IAM refuses any such character, and an encoder undoes the author's escapes.
func escapeBeyondLatin1(document string) string {
	var escaped strings.Builder
	for _, r := range document {
		if r <= unicode.MaxLatin1 {
			escaped.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	return escaped.String()
}
