package pki

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"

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
