package audit

import (
	"regexp"
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/aws/policy"
	"github.com/irsad/irsad/internal/shell"
)

const podAudience = "sts.amazonaws.com"

var (
	// otherIssuer are services that issue no ServiceAccount's token.
	otherIssuer = regexp.MustCompile(`^https://([^/]+\.)?(actions\.githubusercontent\.com|ghe\.com|gitlab\.com|bitbucket\.org|circleci\.com|` +
		`buildkite\.com|terraform\.io|spacelift\.io|pulumi\.com|vercel\.com|accounts\.google\.com|login\.microsoftonline\.com|sts\.windows\.net|` +
		`vstoken\.dev\.azure\.com|okta\.com|auth0\.com|cognito-idp\.[a-z0-9-]+\.amazonaws\.com)(/|$)`)
	// clusterIssuer are managed clusters, and the buckets that self-managed ones publish to.
	clusterIssuer = regexp.MustCompile(`^https://(oidc[.-]eks\.[^/]+|container\.googleapis\.com|[^/]+\.oic\.prod-aks\.azure\.com|` +
		`([^/]+\.)?s3([.-][^/]+)?\.amazonaws\.(com|com\.cn|eu))(/|$)`)
	clusterJWKS = regexp.MustCompile(`/(openid/v1/jwks|keys\.json)$`)
)

type provider struct {
	arn        string
	registered iam.State
	probe      probe

	isThisCluster bool
	// roles are those that trust it.
	roles []*role
}

func (p *provider) issuerName() string { return policy.IssuerName(p.arn) }

func (p *provider) issuerURL() string { return "https://" + p.issuerName() }

// kind goes by the issuer, and failing that by the subjects that roles expect of it.
func (p *provider) kind() Kind {
	switch url := p.issuerURL(); {
	case p.isThisCluster || p.registered.Ours:
		return Kubernetes
	case otherIssuer.MatchString(url):
		return Other
	case clusterIssuer.MatchString(url) || clusterJWKS.MatchString(p.probe.jwksURL):
		return Kubernetes
	}
	for _, r := range p.roles {
		if slices.ContainsFunc(r.subjectsOf(p.arn), func(subject string) bool { return strings.HasPrefix(subject, "system:serviceaccount") }) {
			return Kubernetes
		}
	}
	return Unknown
}

// audiences are those that STS takes. For a provider that is gone, they are those that it would be given again.
func (p *provider) audiences(r *role) []string {
	if p.registered.Exists {
		return p.registered.ClientIDs
	}
	audiences := []string{podAudience}
	for _, s := range r.policy.Statements {
		for _, c := range s.ConditionsOn(p.arn, "aud") {
			audiences = slices.Concat(audiences, c.Values)
		}
	}
	return audiences
}

func (r *Report) judgeProvider(p *provider, kind Kind) {
	r.Providers = append(r.Providers, Provider{
		ARN: p.arn, IssuerURL: p.issuerURL(), Kind: kind, State: p.probe.state, IsThisCluster: p.isThisCluster, Roles: len(p.roles),
	})
	remove := "aws iam delete-open-id-connect-provider --open-id-connect-provider-arn " + shell.Quote(p.arn)
	switch state := p.probe.state; {
	case state == BucketFree && len(p.roles) > 0:
		r.add(Fail, "provider.bucket-free", p.arn, remove, "its bucket is gone, and whoever takes the name can assume the roles that trust it (%d): %s", len(p.roles), p.probe.why)
	case state == BucketFree:
		r.add(Warn, "provider.bucket-free", p.arn, remove, "its bucket is gone, and anyone can take the name; no role trusts it yet: %s", p.probe.why)
	case state == Dead:
		r.add(Warn, "provider.dead", p.arn, "if the issuer is gone for good, and not just out of this machine's reach: "+remove, "%s", p.probe.why)
	case kind == Other:
	case state == Missing:
		r.add(Warn, "provider.missing", p.arn, "register the issuer with `irsad apply`, or take it out of the roles' trust policies",
			"this account has no such provider, but roles trust it (%d), such as %s", len(p.roles), p.roles[0].Name)
	case state == Unchecked:
		r.add(CannotTell, "provider.unchecked", p.arn, "irsad doctor --issuer-url "+shell.Quote(p.issuerURL()), "%s", p.probe.why)
	}
}
