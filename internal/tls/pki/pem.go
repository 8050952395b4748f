package pki

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"

	"github.com/irsad/irsad/internal/textfile"
)

var errNoPEM = errors.New("holds no PEM block; it needs one that starts with -----BEGIN")

// ReadCertificates returns the certificates in a PEM file. It fails if there is none, or if the file holds anything else.
func ReadCertificates(path string) ([]*x509.Certificate, error) {
	data, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	blocks, err := textfile.PEM(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(blocks) == 0 {
		return nil, fmt.Errorf("%s: %w", path, errNoPEM)
	}
	var certificates []*x509.Certificate
	for _, block := range blocks {
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("%s: %s is not a valid certificate; the file must hold CA certificates only", path, block)
		}
		certificates = append(certificates, certificate)
	}
	return certificates, nil
}

// ParseBundle returns the certificates in a webhook's caBundle. It skips everything else, as the API server does.
func ParseBundle(data []byte) []*x509.Certificate {
	var certificates []*x509.Certificate
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil && block.Type == "CERTIFICATE" {
			certificates = append(certificates, certificate)
		}
	}
	return certificates
}

// EncodeCertificates returns certificates as PEM.
func EncodeCertificates(certificates []*x509.Certificate) []byte {
	var encoded []byte
	for _, certificate := range certificates {
		encoded = append(encoded, certificatePEM(certificate.Raw)...)
	}
	return encoded
}

func certificatePEM(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func readNormalizedPEM(path string) ([]byte, error) {
	data, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	return normalizePEM(data)
}

// normalizePEM checks every block, and encodes the blocks again for crypto/tls.
// That package would silently skip a half-written last block, which changes the thumbprint of the chain.
func normalizePEM(data []byte) ([]byte, error) {
	blocks, err := textfile.PEM(data)
	if err != nil {
		return nil, err
	}
	if len(blocks) == 0 {
		return nil, errNoPEM
	}
	var normalized []byte
	for _, block := range blocks {
		if textfile.IsOversizedKey(block.Bytes) {
			return nil, fmt.Errorf("%s is too large for a key; the limit is RSA of 16384 bits", block)
		}
		normalized = append(normalized, pem.EncodeToMemory(&pem.Block{Type: block.Label, Bytes: block.Bytes})...)
	}
	return normalized, nil
}
