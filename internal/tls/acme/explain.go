package acme

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"golang.org/x/crypto/acme"
)

// A storeError is no fault of the CA's, and brings its own fix.
type storeError struct{ error }

// explain gives the cause of a failed order, and the fix.
func (m *Manager) explain(err error) string {
	return fmt.Sprintf("no certificate for %s from %s: %.1000s%s", m.Host, m.Directory, err, m.fix(err))
}

func (m *Manager) fix(err error) string {
	var kind string
	if problem, ok := errors.AsType[*acme.Error](err); ok {
		kind = strings.TrimPrefix(problem.ProblemType, "urn:ietf:params:acme:error:")
	}
	switch {
	case errors.As(err, new(storeError)):
		return ""
	case errors.As(err, new(*acme.AuthorizationError)):
		return "; the CA must reach irsad at " + m.Host + ":443, so check DNS, any CAA record and the firewall, and that nothing on the way ends TLS. Behind a proxy that does, use --plain-http instead"
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return "; if the directory has a private CA, name it with --issuer-ca"
	case errors.As(err, new(*url.Error)):
		return "; check --acme-directory, DNS, the firewall and HTTPS_PROXY"
	case kind == "rateLimited":
		return "; irsad waits as long as the CA asks. Keep " + m.Store.String() + " across restarts, and share it between replicas"
	case kind == "invalidContact", kind == "unsupportedContact":
		return "; check --acme-email"
	case kind == "rejectedIdentifier":
		return "; the CA does not issue for this name, so change --issuer-url or --acme-directory"
	case kind == "externalAccountRequired", errors.Is(err, errNoChallenge):
		return "; irsad cannot use this CA, so change --acme-directory, or get the certificate another way and pass --tls-cert"
	}
	return "; check --acme-directory, and whether the CA is up"
}

// retryAfter is how long the CA asked to be left alone, within reason.
func retryAfter(err error) time.Duration {
	wait, _ := acme.RateLimit(err)
	return min(wait, 48*time.Hour)
}
