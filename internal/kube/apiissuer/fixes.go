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

// Fixes are whole sentences, for a host that is known to be an API server. They
// are empty for a fault that is none of this set-up's.
type Fixes struct{ IssuerURL string }

func (f Fixes) render(part Part) string {
	return "irsad render apiserver-issuer --issuer-url " + shell.Quote(f.IssuerURL) + " --part " + string(part)
}

// ForStatus is for the answer to an anonymous GET.
func (f Fixes) ForStatus(status int) string {
	if _, err := Parse(f.IssuerURL); err != nil {
		return ""
	}
	switch status {
	case http.StatusUnauthorized:
		return "The API server takes no anonymous caller at this path; give it `" + f.render(Authentication) + "` as --authentication-config, in place of --anonymous-auth, and restart it."
	case http.StatusForbidden:
		return "The API server has no binding that lets anonymous callers read it; run `" + f.render(RBAC) + " | kubectl apply -f -`."
	case http.StatusNotFound:
		return "The API server has the documents only while its first --service-account-issuer is an https URL; `irsad migrate` says the next safe step."
	}
	return ""
}

// ForDiscovery is for what the discovery document says.
func (f Fixes) ForDiscovery(issuerURL, jwksURI string) string {
	var fixes []string
	if want := f.IssuerURL + "/" + JWKSPath; jwksURI != want {
		fixes = append(fixes, "Give every API server --service-account-jwks-uri="+want+".")
	}
	if issuerURL != f.IssuerURL {
		fixes = append(fixes, "The API server names the issuer that it signs with; `irsad migrate --issuer-url "+shell.Quote(f.IssuerURL)+"` says the next safe step.")
	}
	return strings.Join(fixes, " ")
}

// ForChain is for a certificate that is stale, lacks the name, or comes without the CA.
func (f Fixes) ForChain() string {
	return "Every API server needs a current certificate for this name, followed by the cluster's CA; `" + f.render(Certificate) + "` makes one for --tls-sni-cert-key."
}

// Explain returns the fix for a failed fetch, if the failure shows an API server.
func Explain(iss issuer.Issuer, fetchErr error) string {
	f := Fixes{IssuerURL: iss.URL()}
	refusal, refused := errors.AsType[*issuer.StatusError](fetchErr)
	document, unusable := errors.AsType[*issuer.DiscoveryError](fetchErr)
	untrusted, isUntrusted := errors.AsType[*issuer.UntrustedError](fetchErr)
	misnamed, isMisnamed := errors.AsType[x509.HostnameError](fetchErr)
	switch {
	case refused && refusal.ByAPIServer && iss.Path() != "":
		return "An API server answers there, and it serves the documents at the root only; use an issuer URL with no path."
	case refused && refusal.ByAPIServer:
		return f.ForStatus(refusal.Status)
	case unusable && document.ByAPIServer:
		return f.ForDiscovery(document.Issuer, document.JWKSURI)
	case errors.Is(fetchErr, issuer.ErrLeafOnly), isMisnamed && isAPIServers(misnamed.Certificate):
		return f.ForChain()
	case isUntrusted && errors.As(fetchErr, new(x509.UnknownAuthorityError)) && (isAPIServers(untrusted.Last) || untrusted.Last.Subject.CommonName == "kubernetes"):
		return "That looks like a cluster's CA, which irsad takes from the kubeconfig only if the API server there showed a certificate for this name when irsad started; check --context and start again, or name the CA with --issuer-ca."
	}
	return ""
}

// isAPIServers knows the certificate by the name that pods use.
func isAPIServers(certificate *x509.Certificate) bool {
	return slices.ContainsFunc(certificate.DNSNames, func(name string) bool { return strings.HasPrefix(name, "kubernetes.default") })
}
