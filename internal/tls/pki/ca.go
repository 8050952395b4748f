// Package pki is irsad's own certificate authority, and the renewal and
// reloading of the certificates that it serves.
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
	// IAM pins the CA by thumbprint, so it should outlive the cluster.
	caLifetime   = 30 * 365 * 24 * time.Hour
	leafLifetime = 90 * 24 * time.Hour
	// backdating allows for verifiers whose clock is behind.
	backdating = time.Hour

	caName = "irsad CA "
)

// A CA signs serving certificates.
type CA struct {
	Certificate *x509.Certificate
	key         crypto.PrivateKey
	// encoded is what it was parsed from.
	encoded []byte
}

// NewCA returns a new CA in the form that ParseCA reads: its certificate, then
// its private key.
func NewCA(now time.Time) ([]byte, error) { return newCA(now, caLifetime) }

func newCA(now time.Time, lifetime time.Duration) ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: caName + rand.Text()[:8]},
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

// ParseCA reads what NewCA returned.
func ParseCA(data []byte) (*CA, error) {
	clean, err := cleanPEM(data)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(clean, clean)
	if err != nil {
		return nil, err
	}
	if !pair.Leaf.IsCA {
		return nil, errors.New("its certificate is not a CA's")
	}
	return &CA{Certificate: pair.Leaf, key: pair.PrivateKey, encoded: clean}, nil
}

// LooksLikeIrsads goes by the name alone. It is for advice, never for trust.
func LooksLikeIrsads(certificate *x509.Certificate) bool {
	return strings.HasPrefix(certificate.Subject.CommonName, caName)
}

// CertificatePEM returns the public half.
func (ca *CA) CertificatePEM() []byte { return certificatePEM(ca.Certificate.Raw) }

// issue returns a chain that ends in the root, since IAM's thumbprint is of the
// last certificate sent. The leaf's key exists in memory only.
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

func certificatePEM(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}
