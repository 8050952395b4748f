package doctor

import (
	"context"
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/shell"
)

// extraChainSamples is how many more connections doctor makes to a host with a private CA.
// The servers behind a load balancer may send different chains.
const extraChainSamples = 3

func (c *checker) checkThumbprints(ctx context.Context) Check {
	if c.discovery == nil || c.jwks == nil {
		return skip(noIssuer)
	}
	untrusted := slices.DeleteFunc(c.sampleChains(ctx), c.isTrustedBySTS)
	if len(untrusted) == 0 {
		return pass("each chain is from a public CA, or ends in one of the provider's thumbprints")
	}
	fromHost := slices.DeleteFunc(slices.Clone(untrusted), c.mayBeFromTLSProxy)
	// The message is about one chain. A chain that is certainly the host's own is the most useful one to report.
	resp := untrusted[0]
	if len(fromHost) > 0 {
		resp = fromHost[0]
	}
	switch {
	case !c.provider.Exists:
		return skip("the IAM provider was not read; it requires the thumbprint %s, because STS cannot verify %s by a public CA",
			resp.thumbprint(), resp.Host)
	case resp.hasPublicCA:
		return fail("%s accepts only TLS 1.3, so STS requires the thumbprint %s, but the provider has %s",
			resp.Host, resp.thumbprint(), c.provider.Thumbprints).
			withFix("Enable TLS 1.2 on the host too. A public CA then requires no thumbprint.")
	case len(fromHost) == 0:
		return warn("only this machine is known to trust %.100q, and the provider lacks its thumbprint", resp.lastCertificate().Subject).
			withFix("That is fine if it is your TLS proxy's CA. If it is the issuer's own CA, run doctor again with it as --issuer-ca.")
	}
	return c.explainPrivateChains(fromHost)
}

// isTrustedBySTS reports whether STS accepts the response's chain. STS uses public CAs only for a host that accepts TLS 1.2.
func (c *checker) isTrustedBySTS(resp *response) bool {
	return (resp.hasPublicCA && !resp.NeedsTLS13) || slices.Contains(c.provider.Thumbprints, resp.thumbprint())
}

// mayBeFromTLSProxy reports whether the chain is from a private CA that this machine trusts, and that --issuer-ca does not name.
func (c *checker) mayBeFromTLSProxy(resp *response) bool {
	return !resp.hasPublicCA && resp.verify(nil) == nil && resp.verify(poolOf(c.IssuerCAs...)) != nil
}

func (c *checker) explainPrivateChains(responses []*response) Check {
	resp := responses[0]
	check := fail("%s sends a private chain that ends in %s (%.100q), but the provider has %s",
		resp.Host, resp.thumbprint(), resp.lastCertificate().Subject, c.provider.Thumbprints)
	if resp.sendsOnlyLeaf() {
		check.Detail += "; that is the host's own certificate, without the CAs above it"
		if resp.isFromAPIServer() {
			return check.withFix(c.apiServerFixes().ForChain())
		}
		return check.withFix("Serve the whole chain, such as fullchain.pem.")
	}
	if flag := c.thumbprintFlag(c.provider.Thumbprints, responses...); flag != "" {
		return check.withFixf("%s iam update-open-id-connect-provider-thumbprint --open-id-connect-provider-arn %s%s",
			c.Tools.AWS, shell.Quote(c.providerARN), flag)
	}
	return check.withFix("Get the CA's certificate from its owner, and run doctor again with it as --issuer-ca. " +
		"Do not copy the thumbprint from this connection, which may be an impostor's. A provider can have at most five thumbprints.")
}

func (c *checker) sampleChains(ctx context.Context) []*response {
	var responses []*response
	for _, first := range []*response{c.discovery, c.jwks} {
		responses = append(responses, first)
		if first.hasPublicCA {
			continue
		}
		for range extraChainSamples {
			if again, err := fetch(ctx, first.url); err == nil {
				responses = append(responses, again)
			}
		}
	}
	return responses
}

// thumbprintFlag returns the AWS CLI's flag for the existing thumbprints plus those of the responses, with a leading space.
// It adds only chains that --issuer-ca vouches for, because a chain that was merely seen may be a proxy's.
// It returns "" if there is nothing to add, or if the provider has no room.
func (c *checker) thumbprintFlag(existing []string, responses ...*response) string {
	wanted := slices.Clone(existing)
	for _, resp := range responses {
		isVouchedFor := resp != nil && resp.verify(poolOf(c.IssuerCAs...)) == nil && resp.checkChain().Status != Fail
		if isVouchedFor && !slices.Contains(wanted, resp.thumbprint()) {
			wanted = append(wanted, resp.thumbprint())
		}
	}
	if len(wanted) == len(existing) || len(wanted) > iam.MaxThumbprints {
		return ""
	}
	for i := range wanted {
		wanted[i] = shell.Quote(wanted[i])
	}
	return " --thumbprint-list " + strings.Join(wanted, " ")
}
