package doctor

import (
	"crypto/x509"
	"strings"
	"testing"
	"unicode"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/aws/policy"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/internal/token"
	"github.com/irsad/irsad/issuer"
)

// checkerWithAudience returns a checker that has a token with that audience, and has found a provider that lists none.
func checkerWithAudience(audience string) *checker {
	return &checker{
		issuer:      "https://oidc.example.com",
		audience:    audience,
		tokens:      []checkedToken{{Token: token.Token{Subject: policy.ServiceAccountPrefix + "shop:api"}}},
		providerARN: "arn:aws:iam::111122223333:oidc-provider/oidc.example.com",
		provider:    iam.State{Exists: true},
	}
}

func TestNoFixGivesIAMTheAudienceOfTalos(t *testing.T) {
	for audience, isOffered := range map[string]bool{
		"https://192.0.2.1:6443":     false,
		"https://cp.example.com:443": false,
		"https://aws.example.com":    true,
	} {
		if got := checkerWithAudience(audience).checkAudience(t.Context()); strings.Contains(got.Fix, "add-client-id") != isOffered {
			t.Errorf("%s: got %+v", audience, got)
		}
	}
}

func TestSuggestedPolicyKeepsTheEscapesThatIAMRequires(t *testing.T) {
	const document = `{"Statement":{"Effect":"Deny","Condition":{"StringEquals":{"aws:PrincipalTag/site":"\u6771"}}}}`
	existing := testkeys.Must(policy.Parse(document))
	got := checkerWithAudience("sts.amazonaws.com").policyAllowingToken(existing)
	if !strings.Contains(got, `\u6771`) || strings.ContainsFunc(got, func(r rune) bool { return r > unicode.MaxLatin1 }) {
		t.Errorf("got %s", got)
	}
}

func TestPublicHostWithOnlyTLS13NeedsItsThumbprint(t *testing.T) {
	sent := []*x509.Certificate{{Raw: []byte("the chain's end")}}
	for _, test := range []struct {
		needsTLS13 bool
		stored     string
		want       Status
	}{{false, "another", Pass}, {true, "another", Fail}, {true, issuer.Thumbprint(sent[0]), Pass}} {
		c := checkerWithAudience("sts.amazonaws.com")
		c.discovery = &response{Answer: issuer.Answer{Certificates: sent, NeedsTLS13: test.needsTLS13}, hasPublicCA: true}
		c.jwks = c.discovery
		c.provider.Thumbprints = []string{test.stored}
		if got := c.checkThumbprints(t.Context()); got.Status != test.want {
			t.Errorf("%+v: got %+v", test, got)
		}
	}
}
