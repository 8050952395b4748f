package role

import (
	"strings"
	"testing"
	"unicode"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/aws/policy"
	"github.com/irsad/irsad/internal/owner"
)

func TestPolicyIsTheSameHoweverIAMWritesItBack(t *testing.T) {
	const written = `{"Statement":[{"Effect":"Allow","Action":["a"],"Principal":{"AWS":["x","y"]},"Condition":{"Bool":{"k":true}}}]}`
	for returned, want := range map[string]bool{
		`{"Statement":{"Action":"a","Effect":"Allow","Principal":{"AWS":["y","x"]},"Condition":{"Bool":{"k":"true"}}}}`: true,
		strings.Replace(written, `"y"`, `"z"`, 1):                                  false,
		strings.Replace(written, `["x","y"]`, `"x"`, 1):                            false,
		strings.Replace(written, `["x","y"]`, `"x,y"`, 1):                          false,
		strings.Replace(written, `"Action"`, `"NotAction"`, 1):                     false,
		strings.Replace(written, `true}}}`, `true}}},{"Effect":"Deny"}`, 1):        false,
		strings.Replace(written, `"Effect"`, `"Effect":"Deny","Effect"`, 1) + "\n": false,
	} {
		if isSamePolicy(written, returned) != want {
			t.Errorf("want %t for %s", want, returned)
		}
	}
}

func TestTrustPolicyIsWrittenInTheCharactersThatIAMTakes(t *testing.T) {
	target := targetOf(1)
	for _, value := range []string{`\u00e9\u6771\ud83d\ude00`, "é東😀"} {
		theirs := `{"Statement":{"Effect":"Allow","Principal":{"AWS":"x"},"Action":"sts:AssumeRole","Condition":{"StringEquals":{"aws:PrincipalTag/site":"` + value + `"}}}}`
		d, err := target.decideCreate(specOf(t, "r", "shop/api"), roleOf(t, target, theirs, ""), testOptions)
		if err != nil || strings.ContainsFunc(d.change.Trust, func(r rune) bool { return r > unicode.MaxLatin1 }) {
			t.Fatalf("got %s, %v", d.change.Trust, err)
		}
		if policy, _ := policy.Parse(d.change.Trust); policy.Statements[0].Conditions[0].Values[0] != "é東😀" {
			t.Errorf("their statement has changed: %s", d.change.Trust)
		}
	}
}

func TestTagKeysOfARoleIgnoreCase(t *testing.T) {
	role := roleOf(t, targetOf(1), trustFor(targetOf(1)), owner.Created)
	role.Tags = append(role.Tags, iam.Tag{Key: "Team", Value: "shop"})
	for value, changes := range map[string]int{"shop": 0, "Shop": 1} {
		if got := settingsChange(Spec{tags: []iam.Tag{{Key: "team", Value: value}}}, role).Tags; len(got) != changes {
			t.Errorf("team=%s: got %v", value, got)
		}
	}
}
