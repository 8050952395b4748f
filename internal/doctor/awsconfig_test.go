package doctor

import (
	"strings"
	"testing"
)

func TestProfileThatTheGoSDKRefuses(t *testing.T) {
	const valid = "[default]\nrole_arn = arn:aws:iam::111122223333:role/r\nweb_identity_token_file = /token\n"
	for key, want := range map[string]Status{"region": Pass, "source_profile": Fail, "credential_source": Fail, "credential_process": Fail} {
		got := followProfiles(parseINI([]byte(valid+key+" = x\n")), "default", configSection).result
		if got.Status != want || (want == Fail && !strings.Contains(got.Detail, key)) {
			t.Errorf("with %s: got %+v", key, got)
		}
	}
}
