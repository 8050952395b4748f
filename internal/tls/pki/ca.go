// Package pki provides the TLS certificates that the issuer and the webhook serve, other than those from ACME.
//
// Start with [Serving], which holds a server's current certificate. The certificate comes from [Files] that the user provides,
// or from a [CA] of irsad's own. The webhook's CAs expire, and [Rotation] replaces them without an outage.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"
)

const (
	// caLifetime should outlast the cluster, because IAM pins an issuer's CA by its thumbprint.
	caLifetime   = 30 * 365 * 24 * time.Hour
	leafLifetime = 90 * 24 * time.Hour
	// backdating allows for verifiers whose clock is behind.
	backdating = time.Hour

	caNamePrefix = "irsad CA "
)

// A CA signs serving certificates.
type CA struct {
	Certificate *x509.Certificate
	key         crypto.PrivateKey
	// encoded is the certificate and the private key, in PEM.
	encoded []byte
}

// NewCA creates a CA, and returns its certificate followed by its private key, in PEM.
func NewCA(now time.Time) ([]byte, error) { return newCA(now, caLifetime) }

func newCA(now time.Time, lifetime time.Duration) ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: caNamePrefix + rand.Text()[:8]},
		NotBefore:             now.Add(-backdating),
		NotAfter:              now.Add(lifetime),
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
		MaxPathLenZero:        true,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return append(certificatePEM(certificate), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})...), nil
}

// ParseCA parses the output of [NewCA].
func ParseCA(data []byte) (*CA, error) {
	normalized, err := normalizePEM(data)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(normalized, normalized)
	if err != nil {
		return nil, err
	}
	if !pair.Leaf.IsCA {
		return nil, errors.New("its certificate is not a CA certificate")
	}
	return &CA{Certificate: pair.Leaf, key: pair.PrivateKey, encoded: normalized}, nil
}

// HasIrsadCAName reports whether a certificate is named like the CAs that irsad creates.
// Anyone can choose that name, so use the result only for advice, and never for trust.
func HasIrsadCAName(certificate *x509.Certificate) bool {
	return strings.HasPrefix(certificate.Subject.CommonName, caNamePrefix)
}

// CertificatePEM returns the CA's certificate without its private key.
func (ca *CA) CertificatePEM() []byte { return certificatePEM(ca.Certificate.Raw) }

// issue creates a serving certificate, whose private key exists only in memory.
// The chain ends with the CA, because IAM compares its thumbprint with the last certificate that a server sends.
func (ca *CA) issue(hosts []string, now time.Time) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "irsad"},
		NotBefore:   now.Add(-backdating),
		NotAfter:    now.Add(leafLifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if address := net.ParseIP(host); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.Certificate, key.Public(), ca.key)
	if err != nil {
		return nil, fmt.Errorf("issue a certificate for %s: %w", hosts, err)
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	return &tls.Certificate{Certificate: [][]byte{der, ca.Certificate.Raw}, PrivateKey: key, Leaf: leaf}, nil
}
