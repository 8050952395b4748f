package apiissuer

import (
	"crypto/x509"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/shell"
	"github.com/irsad/irsad/issuer"
)

// Fixes gives advice for an issuer whose host is known to be an API server.
// Each method returns whole sentences, or "" if the problem is not specific to this set-up.
type Fixes struct{ IssuerURL string }

func (f Fixes) renderCommand(part Part) string {
	return "irsad render apiserver-issuer --issuer-url " + shell.Quote(f.IssuerURL) + " --part " + string(part)
}

// ForStatus returns the fix for the HTTP status of an anonymous GET.
func (f Fixes) ForStatus(status int) string {
	if _, err := Parse(f.IssuerURL); err != nil {
		return ""
	}
	switch status {
	case http.StatusUnauthorized:
		return "The API server refuses anonymous requests for this path; give it `" + f.renderCommand(Authentication) +
			"` as --authentication-config, in place of --anonymous-auth, and restart it."
	case http.StatusForbidden:
		return "The API server has no binding that lets anonymous callers read it; run `" +
			f.renderCommand(RBAC) + " | kubectl apply -f -`."
	case http.StatusNotFound:
		return "The API server serves the documents only while its first --service-account-issuer is an https URL; " +
			"`irsad migrate` shows the next safe step."
	}
	return ""
}

// ForDiscovery returns the fix for a discovery document that has this issuer and this jwks_uri.
func (f Fixes) ForDiscovery(issuerURL, jwksURI string) string {
	var fixes []string
	want := f.IssuerURL + "/" + JWKSPath
	if jwksURI != want {
		fixes = append(fixes, "Give every API server --service-account-jwks-uri="+want+".")
	}
	if issuerURL != f.IssuerURL {
		fixes = append(fixes, "The API server names the issuer that it signs with; "+
			"`irsad migrate --issuer-url "+shell.Quote(f.IssuerURL)+"` shows the next safe step.")
	}
	return strings.Join(fixes, " ")
}

// ForChain returns the fix for a certificate that has expired, lacks the issuer's host name, or is sent without its CA.
func (f Fixes) ForChain() string {
	return "Every API server requires a current certificate for this name, followed by the cluster's CA; `" +
		f.renderCommand(Certificate) + "` creates one for --tls-sni-cert-key."
}

// Explain returns the fix for a failed fetch of the issuer's documents, or "" unless the error shows that the host is an API server.
func Explain(iss issuer.Issuer, fetchErr error) string {
	fixes := Fixes{IssuerURL: iss.URL()}
	if statusErr, ok := errors.AsType[*issuer.StatusError](fetchErr); ok && statusErr.ByAPIServer {
		if iss.Path() != "" {
			return "An API server answers there, and it serves the documents at the root only; use an issuer URL with no path."
		}
		return fixes.ForStatus(statusErr.Status)
	}
	if documentErr, ok := errors.AsType[*issuer.DiscoveryError](fetchErr); ok && documentErr.ByAPIServer {
		return fixes.ForDiscovery(documentErr.Issuer, documentErr.JWKSURI)
	}
	if errors.Is(fetchErr, issuer.ErrLeafOnly) {
		return fixes.ForChain()
	}
	if hostnameErr, ok := errors.AsType[x509.HostnameError](fetchErr); ok && isAPIServerCertificate(hostnameErr.Certificate) {
		return fixes.ForChain()
	}
	if isUnknownClusterCA(fetchErr) {
		return "That looks like a cluster's CA. irsad trusts the kubeconfig's CA only if that cluster's API server had a certificate " +
			"for this name when irsad started. Check --context and start irsad again, or name the CA with --issuer-ca."
	}
	return ""
}

// isUnknownClusterCA reports whether a fetch failed on an untrusted chain that seems to come from a Kubernetes cluster's CA.
func isUnknownClusterCA(fetchErr error) bool {
	untrusted, ok := errors.AsType[*issuer.UntrustedError](fetchErr)
	if !ok || !errors.As(fetchErr, new(x509.UnknownAuthorityError)) {
		return false
	}
	return isAPIServerCertificate(untrusted.Last) || untrusted.Last.Subject.CommonName == "kubernetes"
}

// isAPIServerCertificate recognises an API server's certificate by the DNS name under which pods reach the server.
func isAPIServerCertificate(certificate *x509.Certificate) bool {
	return slices.ContainsFunc(certificate.DNSNames, func(name string) bool { return strings.HasPrefix(name, "kubernetes.default") })
}
