package doctor

import (
	"fmt"
	"strings"
	"testing"
)

// FuzzAWSConfig adds a secret to a pod's config file, which no finding may show.
func FuzzAWSConfig(f *testing.F) {
	f.Add("[default]\nrole_arn = arn:aws:iam::111122223333:role/a\nsource_profile: b\n; c\n[profile  b]\nrole_arn=arn:aws:iam::111122223333:role/b\nweb_identity_token_file = /t")
	f.Add("[profile default]\nrole_arn = arn:aws:iam::111122223333:role/a\nsource_profile = default")
	f.Fuzz(func(t *testing.T, text string) {
		const secret = "wJalrXUtnFEMI/K7MDENG" //nolint:gosec // From AWS's examples.
		file := followProfiles(parseINI([]byte(text+"\naws_secret_access_key = "+secret)), "default", func(name string) string {
			return strings.Replace("profile "+name, "profile default", "default", 1)
		})
		if shown := fmt.Sprint(*file); strings.Contains(shown, secret) && !strings.Contains(text, secret) {
			t.Fatalf("the finding is %s", shown)
		}
		if file.verdict.Status != Fail && (file.role == "" || file.tokenPath == "") || file.verdict.Status == Fail && file.verdict.Fix == "" {
			t.Fatalf("the finding is %+v", file)
		}
	})
}
