package doctor

import (
	"fmt"
	"strings"
	"testing"
)

// FuzzAWSConfig adds a secret to a pod's config file, and checks that no result shows it.
func FuzzAWSConfig(f *testing.F) {
	f.Add("[default]\nrole_arn = arn:aws:iam::111122223333:role/a\nsource_profile: b\n; c\n" +
		"[profile  b]\nrole_arn=arn:aws:iam::111122223333:role/b\nweb_identity_token_file = /t")
	f.Add("[profile default]\nrole_arn = arn:aws:iam::111122223333:role/a\nsource_profile = default")
	f.Fuzz(func(t *testing.T, text string) {
		const secret = "wJalrXUtnFEMI/K7MDENG" //nolint:gosec // This is from AWS's examples.
		file := followProfiles(parseINI([]byte(text+"\naws_secret_access_key = "+secret)), "default", configSection)
		shown := fmt.Sprint(*file)
		if strings.Contains(shown, secret) && !strings.Contains(text, secret) {
			t.Fatalf("the result shows the secret: %s", shown)
		}
		hasFailed := file.result.Status == Fail
		if hasFailed && file.result.Fix == "" {
			t.Fatalf("a failure has no fix: %s", shown)
		}
		if !hasFailed && (file.role == "" || file.tokenPath == "") {
			t.Fatalf("a file passed without a role or a token file: %s", shown)
		}
	})
}
