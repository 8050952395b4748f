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

func examOf(audience string) *exam {
	return &exam{
		issuer: "https://oidc.example.com", audience: audience, tokens: []sample{{Token: token.Token{Subject: policy.ServiceAccountPrefix + "shop:api"}}},
		providerARN: "arn:aws:iam::111122223333:oidc-provider/oidc.example.com", provider: iam.State{Exists: true},
	}
}

func TestNoFixGivesIAMTheAudienceOfTalos(t *testing.T) {
	for audience, isOffered := range map[string]bool{"https://192.0.2.1:6443": false, "https://cp.example.com:443": false, "https://aws.example.com": true} {
		if got := examOf(audience).checkAudience(t.Context()); strings.Contains(got.Fix, "add-client-id") != isOffered {
			t.Errorf("%s: got %+v", audience, got)
		}
	}
}

func TestMendedPolicyIsInTheCharactersThatIAMTakes(t *testing.T) {
	theirs := testkeys.Must(policy.Parse(`{"Statement":{"Effect":"Deny","Condition":{"StringEquals":{"aws:PrincipalTag/site":"\u6771"}}}}`))
	if got := examOf("sts.amazonaws.com").mendedPolicy(theirs); !strings.Contains(got, `\u6771`) || strings.ContainsFunc(got, func(r rune) bool { return r > unicode.MaxLatin1 }) {
		t.Errorf("got %s", got)
	}
}

func TestPublicHostWithOnlyTLS13NeedsItsThumbprint(t *testing.T) {
	sent := []*x509.Certificate{{Raw: []byte("the chain's end")}}
	for _, c := range []struct {
		needsTLS13 bool
		stored     string
		want       Status
	}{{false, "another", Pass}, {true, "another", Fail}, {true, issuer.Thumbprint(sent[0]), Pass}} {
		e := examOf("sts.amazonaws.com")
		e.discovery = &answer{Answer: issuer.Answer{Certificates: sent, NeedsTLS13: c.needsTLS13}, isPublic: true}
		e.jwks, e.provider.Thumbprints = e.discovery, []string{c.stored}
		if got := e.checkThumbprints(t.Context()); got.Status != c.want {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}
