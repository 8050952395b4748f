package acme

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
)

func newKey() (key *ecdsa.PrivateKey, keyPEM string, err error) {
	key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, "", err
	}
	der, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return nil, "", err
	}
	return key, encodePEM("EC PRIVATE KEY", der), nil
}

func parseAccountKey(keyPEM string) (*ecdsa.PrivateKey, error) {
	block, _ := pem.Decode([]byte(keyPEM))
	if block == nil {
		return nil, errors.New("it has no account key")
	}
	return x509.ParseECPrivateKey(block.Bytes)
}

// parseCertificate parses PEM that holds both a chain and its private key.
func parseCertificate(encoded string) (*tls.Certificate, error) {
	pair, err := tls.X509KeyPair([]byte(encoded), []byte(encoded))
	if err != nil {
		return nil, err
	}
	return &pair, nil
}

// parseCertificateFor is like parseCertificate, but also fails unless the certificate is valid for host.
func parseCertificateFor(host, encoded string) (*tls.Certificate, error) {
	certificate, err := parseCertificate(encoded)
	if err != nil {
		return nil, err
	}
	if err := certificate.Leaf.VerifyHostname(host); err != nil {
		return nil, err
	}
	return certificate, nil
}

func encodePEM(label string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
}
