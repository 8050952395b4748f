package pki

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/irsad/irsad/internal/textfile"
)

var errNoPEM = errors.New("holds no PEM block; it needs one that starts with -----BEGIN")

// ReadCertificates returns every certificate in a PEM file, and at least one.
func ReadCertificates(path string) ([]*x509.Certificate, error) {
	data, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	blocks, err := textfile.PEM(data)
	if err == nil && len(blocks) == 0 {
		err = errNoPEM
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	certificates := make([]*x509.Certificate, len(blocks))
	for i, block := range blocks {
		if certificates[i], err = x509.ParseCertificate(block.Bytes); err != nil {
			return nil, fmt.Errorf("%s: %s is not a whole certificate; the file must hold CA certificates only", path, block)
		}
	}
	return certificates, nil
}

// EncodeCertificates returns certificates as PEM.
func EncodeCertificates(certificates []*x509.Certificate) []byte {
	var encoded []byte
	for _, certificate := range certificates {
		encoded = append(encoded, certificatePEM(certificate.Raw)...)
	}
	return encoded
}

// Files are a certificate and its key that someone else renews. They are safe for concurrent use.
type Files struct {
	Cert, Key string
	// Host is the name that clients ask for. If it is not known, a new certificate must share a name with the one in use.
	Host string
	// Serving gets each certificate that clients would accept.
	Serving *Serving

	problem atomic.Pointer[error]
}

// Reload reads the files, and reports whether Serving has a new certificate.
// It keeps the one in use if the files are no pair, or if theirs is not valid at now or is another host's.
func (f *Files) Reload(now time.Time) (changed bool, err error) {
	certificate, err := readPair(f.Cert, f.Key)
	if err == nil {
		err = f.check(certificate.Leaf, now)
	}
	f.problem.Store(&err)
	if err != nil {
		return false, err
	}
	return f.Serving.Use(certificate), nil
}

// Problem returns the error of the last Reload.
func (f *Files) Problem() error {
	if problem := f.problem.Load(); problem != nil {
		return *problem
	}
	return nil
}

func (f *Files) check(leaf *x509.Certificate, now time.Time) error {
	if err := CheckDates(leaf, now); err != nil {
		return fmt.Errorf("--tls-cert %s %w", f.Cert, err)
	}
	hosts := f.expectedHosts()
	if len(hosts) > 0 && !slices.ContainsFunc(hosts, func(host string) bool { return leaf.VerifyHostname(host) == nil }) {
		return fmt.Errorf("--tls-cert %s is for %.300q, so clients that ask for %s refuse it; replace it with a certificate for that name",
			f.Cert, hostsOf(leaf), strings.Join(hosts, " or "))
	}
	return nil
}

func (f *Files) expectedHosts() []string {
	if f.Host != "" {
		return []string{f.Host}
	}
	if current := f.Serving.Current(); current != nil {
		return hostsOf(current.Leaf)
	}
	return nil
}

func hostsOf(leaf *x509.Certificate) []string {
	hosts := slices.Clone(leaf.DNSNames)
	for _, address := range leaf.IPAddresses {
		hosts = append(hosts, address.String())
	}
	return hosts
}

// CheckDates fails for a certificate that has expired or is not valid yet. The caller puts a subject before the error's text.
func CheckDates(leaf *x509.Certificate, now time.Time) error {
	switch {
	case now.After(leaf.NotAfter):
		return fmt.Errorf("expired at %s, so clients refuse it; renew it", leaf.NotAfter.UTC().Format(time.RFC3339))
	case now.Before(leaf.NotBefore):
		return fmt.Errorf("is not valid until %s, so clients refuse it; wait until then, or check this machine's clock",
			leaf.NotBefore.UTC().Format(time.RFC3339))
	}
	return nil
}

func readPair(certFile, keyFile string) (*tls.Certificate, error) {
	certPEM, err := readCleanPEM(certFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert %s: %w", certFile, err)
	}
	keyPEM, err := readCleanPEM(keyFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-key %s: %w", keyFile, err)
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert %s and --tls-key %s are not a pair (%w); the first must hold the chain, leaf first, and the second the leaf's key", certFile, keyFile, err)
	}
	return &pair, nil
}

func readCleanPEM(path string) ([]byte, error) {
	data, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	return cleanPEM(data)
}

// cleanPEM rewrites PEM as crypto/tls wants it. That package would pass over a
// half-written last block, and so change the chain's thumbprint.
func cleanPEM(data []byte) ([]byte, error) {
	blocks, err := textfile.PEM(data)
	if err != nil {
		return nil, err
	}
	if len(blocks) == 0 {
		return nil, errNoPEM
	}
	var clean []byte
	for _, block := range blocks {
		if textfile.IsOversizedKey(block.Bytes) {
			return nil, fmt.Errorf("%s is too large for a key; the limit is RSA of 16384 bits", block)
		}
		clean = append(clean, pem.EncodeToMemory(&pem.Block{Type: block.Label, Bytes: block.Bytes})...)
	}
	return clean, nil
}
