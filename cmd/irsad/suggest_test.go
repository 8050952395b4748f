package main

import (
	"strings"
	"testing"
)

func TestAMistypedNameGetsASuggestion(t *testing.T) {
	isolate(t)
	for line, want := range map[string]string{
		"plan --buckt b":            "--bucket",
		"plan --issuerURL=a":        "--issuer-url",
		"plan -bucket=b":            "--bucket",
		"plan --profile a":          "--aws-profile or --s3-profile",
		"plan --detailed-exit-code": "--detailed-exitcode",
		"destroy --dryrun":          "--dry-run",
		"render jkws":               "jwks",
		"render policy":             "admission-policy or trust-policy",
		"keys rotat":                "rotate",

		"plan --dry-run":        "", // This flag belongs to another command.
		"webhook --vmodul a":    "", // Hidden flags are not suggested.
		"plan -x":               "",
		"plan --no":             "",
		"keys something-absent": "",
	} {
		_, stderr, code := irsad(t, line)
		_, got, _ := strings.Cut(stderr, "did you mean ")
		got, _, _ = strings.Cut(got, "?")
		if got != want || code != 1 || !strings.Contains(stderr, " --help`") {
			t.Errorf("%s: want the suggestion %q, got exit status %d: %s", line, want, code, stderr)
		}
	}
}
