package doctor

import (
	"bytes"
	"context"
	"slices"

	"github.com/irsad/irsad/internal/shell"
	"github.com/irsad/irsad/issuer"
)

// chainSamples finds a host that has more than one chain, as behind a load balancer.
const chainSamples = 3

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
