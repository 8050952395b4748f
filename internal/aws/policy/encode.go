package policy

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Encode returns the document for IAM: [Policy.JSON], passed through [EscapeForIAM].
func (p Policy) Encode() string { return EscapeForIAM(p.JSON()) }

// JSON returns the document on one line. Each statement keeps its bytes, apart from the white space between tokens.
func (p Policy) JSON() string {
	written := struct {
		Version   string `json:",omitzero"`
		ID        string `json:"Id,omitzero"`
		Statement []jsontext.Value
	}{Version: p.Version, ID: p.ID}
	for _, statement := range p.Statements {
		written.Statement = append(written.Statement, statement.Raw)
	}
	data, err := json.Marshal(written, jsontext.PreserveRawStrings(true))
	if err != nil {
		panic(err) // JSON that was parsed before always encodes.
	}
	return string(data)
}

// EscapeForIAM spells each character outside Latin-1 as \uXXXX, the only form in which IAM accepts it.
// The strings of the JSON document keep their values.
func EscapeForIAM(document string) string {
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
