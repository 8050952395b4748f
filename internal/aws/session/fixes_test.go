package session

import (
	"strings"
	"testing"

	"github.com/aws/smithy-go"
)

// The messages are those that AWS is recorded or documented to send.
func TestEachRefusalGetsItsOwnFix(t *testing.T) {
	for _, c := range []struct{ action, code, message, fix string }{
		{"iam:CreateOpenIDConnectProvider", "LimitExceeded", "Cannot exceed quota for OpenIdConnectProvidersPerAccount: 100", "delete providers"},
		{"iam:AddClientIDToOpenIDConnectProvider", "LimitExceeded",
			"Cannot exceed quota for ClientIdsPerOpenIdConnectProvider: 100", "remove-client-id"},
		{"iam:TagOpenIDConnectProvider", "LimitExceeded", "The number of tags has reached the maximum limit.", "untag-open-id"},
		{"iam:CreateOpenIDConnectProvider", "OpenIdIdpCommunicationError", "Could not connect to https://oidc.example.com", "--thumbprint"},
		{"sts:AssumeRoleWithWebIdentity", "IDPCommunicationError", "", "5 seconds"},
		{"sts:AssumeRoleWithWebIdentity", "RegionDisabledException", "", "activate STS"},
		{"sts:GetCallerIdentity", "RegionDisabledException", "", "activate STS"},
	} {
		if got := explain(c.action, &smithy.GenericAPIError{Code: c.code, Message: c.message}); !strings.Contains(got, c.fix) {
			t.Errorf("want %q in: %s", c.fix, got)
		}
	}
}

func TestRoleThatIAMHidesIsExplained(t *testing.T) {
	for _, c := range []struct{ operation, code, fix string }{
		{"GetRole", "AccessDenied", "without its path"},
		{"CreateRole", "EntityAlreadyExists", "run the command again"},
	} {
		if got := fixForRole(c.operation, &smithy.GenericAPIError{Code: c.code}); !strings.Contains(got, c.fix) {
			t.Errorf("%s, %s: want %q in %q", c.operation, c.code, c.fix, got)
		}
	}
}
