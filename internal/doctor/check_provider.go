package doctor

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/pod/inject"
	"github.com/irsad/irsad/internal/shell"
)

// callerAccount returns the AWS account of this machine's credentials. It fails if the role is in another account,
// because what IAM says about the caller's account would then be misleading.
func (c *checker) callerAccount(ctx context.Context) (session.Account, error) {
	caller, err := c.AWS.Caller(ctx)
	if err != nil {
		return session.Account{}, err
	}
	role, _ := arn.Parse(c.role) // The result is used only if the role is a valid ARN.
	if inject.IsRoleARN(c.role) && (role.AccountID != caller.ID || role.Partition != caller.Partition) {
		return session.Account{}, fmt.Errorf("the role is in the account %s of %s, but the credentials are those of %s; "+
			"choose other credentials with --aws-profile", role.AccountID, role.Partition, caller.ARN)
	}
	return caller.Account, nil
}

// skipForAWSError cuts off the advice about irsad's own IAM policy, which is meant for `irsad apply` and not for doctor.
func skipForAWSError(err error) Check {
	text, _, _ := strings.Cut(plan.Message(err), ". `irsad render permissions`")
	return skip("%s", text)
}

func (c *checker) checkProviderExists(ctx context.Context) Check {
	if c.issuer == "" {
		return skip(noIssuer)
	}
	account, err := c.callerAccount(ctx)
	if err != nil {
		return skipForAWSError(err)
	}
	c.providerARN = account.ProviderARN(strings.TrimPrefix(c.issuer, "https://"))
	c.provider, err = iam.Provider{Client: c.AWS.IAM(), ARN: c.providerARN}.Read(ctx)
	if err != nil {
		return skipForAWSError(err)
	}
	if !c.provider.Exists {
		return c.explainMissingProvider(ctx)
	}
	return pass("%s", c.providerARN)
}

func (c *checker) explainMissingProvider(ctx context.Context) Check {
	check := fail("expected %s, but the account has no such provider", c.providerARN)
	if similar := c.findSimilarProvider(ctx); similar != "" {
		check = fail("expected %s, but the account has %s, and the two must be equal byte for byte", c.providerARN, similar)
	}
	if c.discovery.isAPIServerWithoutCA() {
		return check.withFixf("%s Then create the provider.", c.apiServerFixes().ForChain())
	}
	audience := c.audience
	if !c.isAudienceSafeForIAM() {
		audience = c.Injection.Audience
	}
	return check.withFixf("%s iam create-open-id-connect-provider --url %s --client-id-list=%s%s",
		c.Tools.AWS, shell.Quote(c.issuer), shell.Quote(audience), c.thumbprintFlag(nil, c.discovery, c.jwks))
}

// findSimilarProvider returns the ARN of a provider that differs from the expected one only in case or a trailing slash, or "".
func (c *checker) findSimilarProvider(ctx context.Context) string {
	normalize := func(providerARN string) string { return strings.ToLower(strings.TrimRight(providerARN, "/")) }
	listed, err := iam.Directory{Client: c.AWS.IAM()}.ProviderARNs(ctx)
	if err != nil {
		return "" // The search only adds a hint, so it is no loss if the caller may not list providers.
	}
	for _, providerARN := range listed {
		if normalize(providerARN) == normalize(c.providerARN) {
			return providerARN
		}
	}
	return ""
}

// unsafeAudience matches the audiences that a printed fix must never add to IAM.
var unsafeAudience = regexp.MustCompile(strings.Join([]string{
	// These are the API server's audiences under various installers. Every pod's default token has them.
	`kubernetes\.(default|svc)`,
	`^(api|k3s|rke2?|unknown|system:konnectivity-server)$`,
	// Talos uses the control plane's URL, with its port.
	`^https://[^/]+:\d+/?$`,
	// These are the audiences of meshes, Vault and other clouds, each of which could then replay a token to AWS.
	`(?i)istio|l5d\.io|linkerd|consul|kuma|spire|spiffe|dapr|vault|openbao|azuread|\.goog$|googleapis\.com|^pods\.eks\.amazonaws\.com$`,
	// The AWS CLI would read these as a file to send, or as JSON.
	`^(fileb?://|[[{"])`,
}, "|"))

// isAudienceSafeForIAM reports whether a printed fix may add the token's audience to the provider or to a trust policy.
func (c *checker) isAudienceSafeForIAM() bool {
	return c.audience != c.issuer && !unsafeAudience.MatchString(c.audience) && !c.isAudienceOnlyInAnnotation()
}

// isAudienceOnlyInAnnotation reports whether the ServiceAccount asks for an audience that the provider lacks, in place of one that it has.
// That is likely a typing mistake, and one annotation is no reason to widen a provider that the whole cluster shares.
func (c *checker) isAudienceOnlyInAnnotation() bool {
	return c.audience != "" && c.audience == c.annotation("audience") &&
		!slices.Contains(c.provider.ClientIDs, c.audience) && slices.Contains(c.provider.ClientIDs, c.Injection.Audience)
}

// isGuessedAudienceUnlisted reports whether the provider lacks an audience that doctor has only guessed.
// The guess is then more likely to be wrong than the provider, so checks that depend on it are skipped.
func (c *checker) isGuessedAudienceUnlisted() bool {
	return c.isAudienceGuessed && c.provider.Exists && !slices.Contains(c.provider.ClientIDs, c.audience)
}

func (c *checker) checkAudience(context.Context) Check {
	switch {
	case !c.provider.Exists:
		return skip(noProvider)
	case slices.Contains(c.provider.ClientIDs, c.audience):
		return pass("the provider lists %q", c.audience)
	case c.isGuessedAudienceUnlisted():
		return skip("the provider lists %.300q, but doctor %s", c.provider.ClientIDs, noAudience)
	case c.subject() == "":
		return warn("the provider lists %.300q, and not the usual %q", c.provider.ClientIDs, c.audience).
			withFix("Check that the pods' tokens have one of those audiences.")
	}
	check := fail("the token's audience is %.300q, but the provider lists %.300q", c.audience, c.provider.ClientIDs)
	if c.isAudienceOnlyInAnnotation() {
		key := c.Injection.AnnotationPrefix + "/audience"
		check.Detail += "; it comes from the ServiceAccount's annotation " + key + ", and pods keep it until they are replaced"
		return check.withFixf("%s -n %s annotate serviceaccount %s --overwrite %s",
			c.Tools.Kubectl, c.ServiceAccount.Namespace, c.ServiceAccount.Name, shell.Quote(key+"="+c.Injection.Audience))
	}
	if !c.isAudienceSafeForIAM() {
		check.Detail += "; do not add it, because it is the API server's or another service's audience, or not a valid one"
		return check.withFix(fixAddProjection)
	}
	return check.withFixf("%s iam add-client-id-to-open-id-connect-provider --open-id-connect-provider-arn %s --client-id=%s",
		c.Tools.AWS, shell.Quote(c.providerARN), shell.Quote(c.audience))
}
