package issuer

import (
	"crypto/sha1" //nolint:gosec // IAM defines a thumbprint as SHA-1.
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// Trust holds the private CAs that may sign the certificate of an issuer's host.
// Public roots and the system's certificate store are always trusted.
type Trust struct {
	CAs []*x509.Certificate
	// Thumbprints admit a chain that ends in one of these certificates, as IAM does.
	Thumbprints []string
}

// An Anchor is the kind of root under which a chain verified.
type Anchor int

const (
	// PublicRoot is one of the roots built into this package.
	PublicRoot Anchor = iota + 1
	// PrivateCA is one of those in [Trust]. STS depends on its thumbprint.
	PrivateCA
	// SystemStore is a root that only this machine trusts, such as a proxy's.
	SystemStore
)

// A Chain is the result of verifying the certificates that a host sent.
type Chain struct {
	Host   string
	Anchor Anchor
	// Thumbprint is the thumbprint of the last certificate that the host sent.
	// It is empty unless that certificate is part of a chain to a PublicRoot or a PrivateCA,
	// because any server can append any certificate, and IAM would trust whatever that certificate signs.
	Thumbprint string
	// Misplaced is the result of [Answer.Misplaced].
	Misplaced int
	// NeedsTLS13 reports whether the host refused TLS 1.2.
	NeedsTLS13 bool
}

// NeedsThumbprint reports whether STS is known to verify this host by the IAM provider's thumbprint.
// STS does not use its own list of public roots for a host that accepts only TLS 1.3.
func (c Chain) NeedsThumbprint() bool {
	return c.Anchor == PrivateCA || c.Anchor == PublicRoot && c.NeedsTLS13
}

// An UntrustedError means that a host's certificate does not verify under any known root.
type UntrustedError struct {
	// Last is the last certificate that the host sent. Nothing about it is verified.
	Last *x509.Certificate
	Err  error

	host string
}

func (e *UntrustedError) Error() string {
	return fmt.Sprintf("%s sent an untrusted certificate from %q: %v", e.host, e.Last.Issuer.String(), e.Err)
}

func (e *UntrustedError) Unwrap() error { return e.Err }

// ErrLeafOnly means that an API server under a private CA does not send that CA.
// Its own certificate cannot be pinned instead: each replica has a different one, and installers renew them automatically.
var ErrLeafOnly = errors.New("sends its own certificate without the CA's, so IAM would hold a thumbprint that breaks at the next renewal")

// isUnpinnedLeaf reports whether the chain's thumbprint is that of a server certificate which the user did not choose to pin.
func (t Trust) isUnpinnedLeaf(chain Chain, sent []*x509.Certificate) bool {
	isPinned := slices.ContainsFunc(t.CAs, sent[0].Equal) || slices.Contains(t.Thumbprints, chain.Thumbprint)
	return chain.Anchor == PrivateCA && len(sent) == 1 && !isPinned
}

// Thumbprint returns the lower-case hex SHA-1 of the whole certificate.
func Thumbprint(certificate *x509.Certificate) string {
	sum := sha1.Sum(certificate.Raw) //nolint:gosec // IAM defines a thumbprint as SHA-1.
	return hex.EncodeToString(sum[:])
}

var publicRoots = sync.OnceValue(func() *x509.CertPool {
	pool := x509.NewCertPool()
	for root := range bundle.Roots() {
		if certificate, err := x509.ParseCertificate(root.Certificate); err == nil {
			pool.AddCertWithConstraint(certificate, root.Constraint)
		}
	}
	return pool
})

// Verify verifies the certificates of an answer. Its error is an [UntrustedError].
func (t Trust) Verify(answer Answer) (Chain, error) {
	host := answer.Host
	sent := answer.Certificates
	last := sent[len(sent)-1]
	options := x509.VerifyOptions{DNSName: host, Intermediates: x509.NewCertPool()}
	for _, certificate := range sent[1:] {
		options.Intermediates.AddCert(certificate)
	}

	var cause error
	for _, anchor := range []Anchor{PublicRoot, PrivateCA, SystemStore} {
		options.Roots = t.roots(anchor, last)
		verified, err := sent[0].Verify(options)
		if err != nil {
			// "Unknown authority" is the least useful error, so any other takes its place.
			if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); cause == nil || !unknown {
				cause = err
			}
			continue
		}
		chain := Chain{Host: host, Anchor: anchor, Misplaced: answer.Misplaced(), NeedsTLS13: answer.NeedsTLS13}
		if anchor != SystemStore && slices.ContainsFunc(slices.Concat(verified...), last.Equal) {
			chain.Thumbprint = Thumbprint(last)
		}
		return chain, nil
	}
	return Chain{}, &UntrustedError{Last: last, Err: cause, host: host}
}

func (t Trust) roots(anchor Anchor, last *x509.Certificate) *x509.CertPool {
	switch anchor {
	case PublicRoot:
		return publicRoots()
	case PrivateCA:
		pool := x509.NewCertPool()
		for _, ca := range t.CAs {
			pool.AddCert(ca)
		}
		if slices.Contains(t.Thumbprints, Thumbprint(last)) {
			pool.AddCert(last)
		}
		return pool
	default:
		return nil // With no pool, crypto/x509 uses the system's store.
	}
}
