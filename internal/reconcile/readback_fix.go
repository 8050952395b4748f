package reconcile

import (
	"crypto/x509"
	"errors"

	"github.com/irsad/irsad/internal/kube/apiissuer"
	"github.com/irsad/irsad/issuer"
)

// readBackFix ends the error of a failed read-back.
func (p *pass) readBackFix(err error) string {
	refusal, answered := errors.AsType[*issuer.StatusError](err)
	if fix := p.bucketFix(err); fix != "" {
		return fix
	}
	if fix := apiissuer.Explain(p.Issuer, err); fix != "" && p.Host == nil {
		return ". " + fix
	}
	switch {
	case errors.As(err, new(x509.HostnameError)), errors.As(err, new(x509.CertificateInvalidError)):
		return "; the host needs a certificate that is current and has its name"
	case errors.As(err, new(*issuer.UntrustedError)):
		return "; if the issuer has a private CA, name it with --issuer-ca"
	case errors.Is(err, issuer.ErrUnreachable) && p.result.Has(Failed, StepCertificate), errors.Is(err, issuer.ErrUnreachable) && p.result.Has(Skipped, StepCertificate):
		return "; see the certificate step, as nothing is served without one"
	case errors.Is(err, issuer.ErrUnreachable) && p.servesItself():
		return "; only `irsad run` serves the documents, so start it, and check DNS and the firewall"
	case errors.Is(err, issuer.ErrUnreachable) && p.Host == nil && p.Issuer.Path() == "":
		return "; check DNS, the firewall and HTTPS_PROXY. If the API server is the issuer, port 443 must lead to it; see `irsad render apiserver-issuer`"
	case errors.Is(err, issuer.ErrUnreachable):
		return "; check DNS, the firewall and HTTPS_PROXY"
	case !answered || p.result.Has(Failed, StepAccess):
		return ""
	case refusal.Status/100 == 3:
		return "; STS is not known to follow redirects, so use the final address as --issuer-url"
	}
	return "; both documents must answer 200 to anyone, at exactly that address"
}
