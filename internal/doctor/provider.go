package doctor

import (
	"cmp"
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
	"github.com/irsad/irsad/issuer"
)

// enterAccount returns the role's account, or the caller's if there is no role. It fails if that cannot be looked into.
func (e *exam) enterAccount(ctx context.Context) (session.Account, error) {
	caller, err := e.AWS.Caller(ctx)
	if err != nil {
		return session.Account{}, err
	}
	if role, _ := arn.Parse(e.role); inject.IsRoleARN(e.role) && (role.AccountID != caller.ID || role.Partition != caller.Partition) {
		return session.Account{}, fmt.Errorf("the role is in the account %s of %s, but the credentials are those of %s; choose others with --aws-profile", role.AccountID, role.Partition, caller.ARN)
	}
	return caller.Account, nil
}

func (e *exam) checkProvider(ctx context.Context) Check {
	if e.issuer == "" {
		return skip("the issuer is not known")
	}
	known, err := e.enterAccount(ctx)
	if err == nil {
		e.providerARN = known.ProviderARN(strings.TrimPrefix(e.issuer, "https://"))
		e.provider, err = iam.Provider{Client: e.AWS.IAM(), ARN: e.providerARN}.Read(ctx)
	}
	switch {
	case err != nil:
		return skipFor(err)
	case e.provider.Exists:
		return pass("%s", e.providerARN)
	}
	audience := e.audience
	if !e.mayTrustAudience() {
		audience = e.Injection.Audience
	}
	check := fail("expected %s, but the account has %s", e.providerARN, cmp.Or(e.nearestProvider(ctx), "no such provider"))
	if e.discovery.isAPIServersLeaf() {
		return check.withFix("%s Then register the provider.", e.apiServerFixes().ForChain())
	}
	return check.withFix("%s iam create-open-id-connect-provider --url %s --client-id-list=%s%s", e.Tools.AWS, shell.Quote(e.issuer), shell.Quote(audience), e.thumbprintFlag(nil, e.discovery, e.jwks))
}

// skipFor leaves out the advice that is for irsad's own passes.
func skipFor(err error) Check {
	text, _, _ := strings.Cut(plan.Message(err), ". `irsad render permissions`")
	return skip("%s", text)
}

func (e *exam) nearestProvider(ctx context.Context) string {
	loosely := func(text string) string { return strings.ToLower(strings.TrimRight(text, "/")) }
	listed, err := iam.Directory{Client: e.AWS.IAM()}.ProviderARNs(ctx)
	if err != nil {
		return ""
	}
	for _, name := range listed {
		if loosely(name) == loosely(e.providerARN) {
			return name + ", and the two must be equal byte for byte"
		}
	}
	return ""
}

// thumbprintFlag offers only what --issuer-ca vouches for: a chain that was merely seen may be a proxy's.
func (e *exam) thumbprintFlag(kept []string, answers ...*answer) string {
	wanted := slices.Clone(kept)
	for _, a := range answers {
		if a != nil && a.verify(poolOf(e.IssuerCAs...)) == nil && a.checkTLS().Status != Fail && !slices.Contains(wanted, issuer.Thumbprint(a.last())) {
			wanted = append(wanted, issuer.Thumbprint(a.last()))
		}
	}
	if len(wanted) == len(kept) || len(wanted) > iam.MaxThumbprints {
		return ""
	}
	for i := range wanted {
		wanted[i] = shell.Quote(wanted[i])
	}
	return " --thumbprint-list " + strings.Join(wanted, " ")
}

// unsafeAudience has installers' own, which every pod's default token carries, and what the AWS CLI takes for a file to send.
// Talos's is the control plane's URL, with its port.
var unsafeAudience = regexp.MustCompile(`kubernetes\.(default|svc)|^(api|k3s|rke2?|unknown|system:konnectivity-server)$|^https://[^/]+:\d+/?$|^(fileb?://|[[{"])`)

// mayTrustAudience reports whether a printed fix may hand the token's audience to IAM.
func (e *exam) mayTrustAudience() bool {
	return e.audience != e.issuer && !unsafeAudience.MatchString(e.audience)
}

const unknownAudience = "nothing shows which audience the pods ask for; pass it as --token-audience"

func (e *exam) hasWrongGuess() bool {
	return e.isAudienceAGuess && e.provider.Exists && !slices.Contains(e.provider.ClientIDs, e.audience)
}

func (e *exam) checkAudience(context.Context) Check {
	switch {
	case !e.provider.Exists:
		return skip("the provider was not read")
	case slices.Contains(e.provider.ClientIDs, e.audience):
		return pass("the provider lists %q", e.audience)
	case e.hasWrongGuess():
		return skip("the provider lists %.300q, and "+unknownAudience, e.provider.ClientIDs)
	case e.subject() == "":
		return warn("the provider lists %.300q, and not the usual %q", e.provider.ClientIDs, e.audience).withFix("Check that pods ask for one of those.")
	}
	check := fail("the token's audience is %.300q, but the provider lists %.300q", e.audience, e.provider.ClientIDs)
	if !e.mayTrustAudience() {
		check.Detail += "; that is the API server's, or no audience at all"
		return check.withFix(addAProjection)
	}
	return check.withFix("%s iam add-client-id-to-open-id-connect-provider --open-id-connect-provider-arn %s --client-id=%s", e.Tools.AWS, shell.Quote(e.providerARN), shell.Quote(e.audience))
}
