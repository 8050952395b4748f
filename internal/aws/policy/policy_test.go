package policy

import (
	"strings"
	"testing"
)

func TestParseRefusesWhatHasNoStatements(t *testing.T) {
	tooLarge := `{"Statement":[` + strings.Repeat("{},", maxSize) + "{}]}"
	for _, document := range []string{"", "null", "[]", "{}", `{"Statement":7}`, `{"Statement":[],"Statement":[]}`, "%zz", tooLarge} {
		if _, err := Parse(document); err == nil {
			t.Errorf("%.40s was read", document)
		}
	}
}

func TestStatementsAreWrittenBackUnchanged(t *testing.T) {
	const (
		first  = "{\"Resource\":\"<&> \u00a0 \\u00e9 \\/ \\u201c\",\"Future\":1.50,\"Effect\":\"Deny\"}"
		second = `{"Action":{"malformed":true}}`
	)
	parsed, err := Parse("{\n \"Id\": \"x\",\n \"Statement\": [\n  " + first + ",\n  " + second + "\n ]\n}")
	if got, want := parsed.Encode(), `{"Id":"x","Statement":[`+first+","+second+`]}`; err != nil || got != want {
		t.Errorf("got  %s, %v\nwant %s", got, err, want)
	}
}

func TestOnlyWhatCanBeReadAndKeptIsEditable(t *testing.T) {
	for document, want := range map[string]bool{
		`{"Statement":{"Effect":"Allow","Principal":["*"],"NotAction":null,"Future":1}}`: true,
		`{"Statement":[],"Unknown":1}`:       false,
		`{"Statement":{"Resource":{"a":1}}}`: false,
	} {
		parsed, err := Parse(document)
		if err != nil || (parsed.CheckEditable() == nil) != want {
			t.Errorf("%s: got %v and %v", document, err, parsed.CheckEditable())
		}
	}
}

func TestMistakeInAnIdentityPolicyHasItsOffset(t *testing.T) {
	const valid = `{"Effect":"Allow","Action":"a","Resource":"*"}`
	for mistake, startsAt := range map[string]string{`"Actions":"a"`: `"Actions"`, `"Sid":["a"]`: `["a"]`, `"Principal":"*"`: "Principal"} {
		document := `{"Statement": [` + valid + `, {"Effect":"Deny",` + mistake + `}]}`
		offset, isKnown := ErrorOffset(CheckIdentityPolicy(document))
		if !isKnown || !strings.HasPrefix(document[offset:], startsAt) {
			t.Errorf("%s: the mistake is said to be at %s", mistake, document[offset:])
		}
	}
}

func TestEquivalentIgnoresHowIAMWritesAPolicyBack(t *testing.T) {
	const written = `{"Statement":[{"Effect":"Allow","Action":["a"],"Principal":{"AWS":["x","y"]},"Condition":{"Bool":{"k":true}}}]}`
	const returned = `{"Statement":{"Action":"a","Effect":"Allow","Principal":{"AWS":["y","x"]},"Condition":{"Bool":{"k":"true"}}}}`
	if !Equivalent(written, returned) {
		t.Error("another spelling counts as another policy")
	}
	for _, edit := range [][2]string{
		{`"y"`, `"z"`},
		{`["x","y"]`, `"x"`},
		{`["x","y"]`, `"x,y"`},
		{`"Action"`, `"NotAction"`},
		{`true}}}`, `true}}},{"Effect":"Deny"}`},
		{`"Effect"`, `"Effect":"Deny","Effect"`},
	} {
		if Equivalent(written, strings.Replace(written, edit[0], edit[1], 1)) {
			t.Errorf("%s in place of %s counts as the same policy", edit[1], edit[0])
		}
	}
}
