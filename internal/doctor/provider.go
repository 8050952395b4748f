package doctor

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/irsad/irsad/internal/account"
	"github.com/irsad/irsad/internal/iam"
	"github.com/irsad/irsad/internal/inject"
	"github.com/irsad/irsad/internal/shell"
	"github.com/irsad/irsad/issuer"
)

// chainSamples finds a host that has more than one chain, as behind a load balancer.
const chainSamples = 3

// enterAccount returns the role's account, or the caller's if there is no role. It fails if that cannot be looked into.
func (e *exam) enterAccount(ctx context.Context) (account.Account, error) {
	caller, err := e.AWS.Caller(ctx)
	if err != nil {
		return account.Account{}, err
	}
	if role, _ := arn.Parse(e.role); inject.IsRoleARN(e.role) && (role.AccountID != caller.ID || role.Partition != caller.Partition) {
		return account.Account{}, fmt.Errorf("the role is in the account %s of %s, but the credentials are those of %s; choose others with --aws-profile", role.AccountID, role.Partition, caller.ARN)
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
	text, _, _ := strings.Cut(account.Plain(err), ". `irsad render permissions`")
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

func (e *exam) checkThumbprints(ctx context.Context) Check {
	if e.discovery == nil || e.jwks == nil {
		return skip("nothing was fetched")
	}
	unpinned := slices.DeleteFunc(e.sampleChains(ctx), func(a *answer) bool {
		return a.isPublic && !a.NeedsTLS13 || slices.Contains(e.provider.Thumbprints, issuer.Thumbprint(a.last()))
	})
	if len(unpinned) == 0 {
		return pass("each chain is from a public CA, or ends in one of the provider's thumbprints")
	}
	private := slices.DeleteFunc(slices.Clone(unpinned), func(a *answer) bool {
		return !a.isPublic && a.verify(nil) == nil && a.verify(poolOf(e.IssuerCAs...)) != nil
	})
	switch a := append(private, unpinned...)[0]; {
	case !e.provider.Exists:
		return skip("AWS's own roots do not count for %s, and the provider was not read; it needs the thumbprint %s", a.Host, issuer.Thumbprint(a.last()))
	case a.isPublic:
		return fail("%s takes only TLS 1.3, so STS goes by the thumbprint %s, but the provider has %s", a.Host, issuer.Thumbprint(a.last()), e.provider.Thumbprints).
			withFix("Have the host take TLS 1.2 too. A public CA then needs no thumbprint.")
	case len(private) == 0:
		return warn("only this machine is known to trust %.100q, and the provider lacks its thumbprint", a.last().Subject).
			withFix("That is fine if it is your TLS proxy's CA. If it is the issuer's own, run this again with it as --issuer-ca.")
	default:
		check := fail("%s sends a private chain that ends in %s (%.100q), but the provider has %s", a.Host, issuer.Thumbprint(a.last()), a.last().Subject, e.provider.Thumbprints)
		if leaf := a.Certificates[0]; len(a.Certificates) == 1 && !bytes.Equal(leaf.RawIssuer, leaf.RawSubject) {
			check.Detail += "; that is its own certificate, with none of the CAs above it"
			if a.isAPIServer() {
				return check.withFix("%s", e.apiServerFixes().ForChain())
			}
			return check.withFix("Serve the whole chain, such as fullchain.pem.")
		}
		if flag := e.thumbprintFlag(e.provider.Thumbprints, private...); flag != "" {
			return check.withFix("%s iam update-open-id-connect-provider-thumbprint --open-id-connect-provider-arn %s%s", e.Tools.AWS, shell.Quote(e.providerARN), flag)
		}
		return check.withFix("Get the CA's certificate from its owner, and run this again with it as --issuer-ca. A chain that was only seen may be an impostor's. IAM keeps five thumbprints.")
	}
}

func (e *exam) sampleChains(ctx context.Context) (answers []*answer) {
	for _, first := range []*answer{e.discovery, e.jwks} {
		answers = append(answers, first)
		for i := 0; i < chainSamples && !first.isPublic; i++ {
			if again, err := fetch(ctx, first.url); err == nil {
				answers = append(answers, again)
			}
		}
	}
	return answers
}
