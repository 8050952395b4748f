package doctor

import (
	"bytes"
	"context"

	"github.com/irsad/irsad/internal/kube/apiissuer"
	"github.com/irsad/irsad/issuer"
)

// What differs where the API server itself is the issuer.

func (a *answer) isAPIServer() bool { return a != nil && a.IsByAPIServer() }

// isAPIServersLeaf reports whether STS could trust the host only by a thumbprint that a renewal changes.
func (a *answer) isAPIServersLeaf() bool {
	return a.isAPIServer() && len(a.Certificates) == 1 && !bytes.Equal(a.last().RawIssuer, a.last().RawSubject) && !a.isPublic
}

func (e *exam) apiServerFixes() apiissuer.Fixes { return apiissuer.Fixes{IssuerURL: e.issuer} }

// learnClusterCAs trusts what a pass would.
func (e *exam) learnClusterCAs(ctx context.Context) {
	if iss, err := issuer.New(e.issuer, apiissuer.JWKSPath); err == nil && len(e.IssuerCAs) == 0 && e.discovery.isAPIServer() {
		e.IssuerCAs = apiissuer.ClusterCAs(ctx, iss, e.Cluster)
	}
}

func (e *exam) checkTLS(a *answer) Check {
	check := a.checkTLS()
	switch {
	case !a.isAPIServer():
	case check.Status == Fail:
		return check.withFix("%s", e.apiServerFixes().ForChain())
	case a.isAPIServersLeaf():
		return warn("the API server at %s %v", a.Host, issuer.ErrLeafOnly).withFix("%s", e.apiServerFixes().ForChain())
	}
	return check
}
