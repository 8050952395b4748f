package lab

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// A CA issues serving certificates.
type CA struct {
	Certificate *x509.Certificate
	// File holds Certificate in PEM.
	File string

	lab *Lab
	key crypto.Signer
}

func newECKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func template(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		BasicConstraintsValid: true,
	}
}

func encode(label string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der})
}

// NewCA returns a root that nobody trusts yet.
func (l *Lab) NewCA(name string) *CA {
	key := newECKey()
	root := template(name)
	root.IsCA = true
	root.KeyUsage = x509.KeyUsageCertSign
	der := must(x509.CreateCertificate(rand.Reader, root, root, key.Public(), key))
	return &CA{Certificate: must(x509.ParseCertificate(der)), File: l.File("ca.crt", encode("CERTIFICATE", der)), lab: l, key: key}
}

// Pool returns the CA as a set of roots.
func (ca *CA) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(ca.Certificate)
	return pool
}

// Client returns a client that trusts only this CA.
func (ca *CA) Client() *http.Client { return ClientTrusting(encode("CERTIFICATE", ca.Certificate.Raw)) }

// ClientTrusting returns a client that trusts the CAs in a PEM bundle, and makes a new connection for each request.
func ClientTrusting(bundle []byte) *http.Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(bundle)
	return &http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: clientTLS(roots)}, Timeout: waitTimeout}
}

// clientTLS offers only the cheapest key exchange, because the tests make many thousands of handshakes.
func clientTLS(roots *x509.CertPool) *tls.Config {
	return &tls.Config{RootCAs: roots, CurvePreferences: []tls.CurveID{tls.X25519}}
}

// Issue returns a chain of two certificates: a leaf for hosts, and the CA.
func (ca *CA) Issue(hosts ...string) tls.Certificate { return ca.issue(template("leaf"), hosts) }

func (ca *CA) issue(leaf *x509.Certificate, hosts []string) tls.Certificate {
	key := newECKey()
	leaf.KeyUsage = x509.KeyUsageDigitalSignature
	leaf.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	for _, host := range hosts {
		if address := net.ParseIP(host); address != nil {
			leaf.IPAddresses = append(leaf.IPAddresses, address)
		} else {
			leaf.DNSNames = append(leaf.DNSNames, host)
		}
	}
	der := must(x509.CreateCertificate(rand.Reader, leaf, ca.Certificate, key.Public(), ca.key))
	return tls.Certificate{Certificate: [][]byte{der, ca.Certificate.Raw}, PrivateKey: key}
}

// IssueFiles is like Issue, but writes the chain and the key to files.
func (ca *CA) IssueFiles(hosts ...string) (certFile, keyFile string) {
	return ca.save(ca.Issue(hosts...))
}

// IssueFilesBetween is like IssueFiles, but takes the leaf's period of validity.
func (ca *CA) IssueFilesBetween(notBefore, notAfter time.Time, hosts ...string) (certFile, keyFile string) {
	leaf := template("leaf")
	leaf.NotBefore, leaf.NotAfter = notBefore, notAfter
	return ca.save(ca.issue(leaf, hosts))
}

func (ca *CA) save(issued tls.Certificate) (certFile, keyFile string) {
	chain := append(encode("CERTIFICATE", issued.Certificate[0]), encode("CERTIFICATE", issued.Certificate[1])...)
	return ca.lab.File("tls.crt", chain), ca.lab.File("tls.key", encode("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(issued.PrivateKey))))
}

// A SigningKey is a cluster's service-account key.
type SigningKey struct {
	ID                      string
	PublicPEM, PrivatePEM   []byte
	PublicFile, PrivateFile string

	signer jose.SigningKey
}

// NewRSAKey returns a key of 2,048 bits.
func (l *Lab) NewRSAKey() *SigningKey {
	key := must(rsa.GenerateKey(rand.Reader, 2048))
	return l.signingKey(key, jose.RS256, encode("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key)))
}

// NewECKey returns a key on P-256.
func (l *Lab) NewECKey() *SigningKey {
	key := newECKey()
	return l.signingKey(key, jose.ES256, encode("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(key))))
}

func (l *Lab) signingKey(key crypto.Signer, algorithm jose.SignatureAlgorithm, private []byte) *SigningKey {
	der := must(x509.MarshalPKIXPublicKey(key.Public()))
	sum := sha256.Sum256(der)
	k := &SigningKey{ID: base64.RawURLEncoding.EncodeToString(sum[:]), PublicPEM: encode("PUBLIC KEY", der), PrivatePEM: private}
	k.PublicFile, k.PrivateFile = l.File("sa.pub", k.PublicPEM), l.File("sa.key", private)
	k.signer = jose.SigningKey{Algorithm: algorithm, Key: jose.JSONWebKey{Key: key, KeyID: k.ID}}
	return k
}

// Sign makes a token with any claims, including one that no API server would issue.
func (k *SigningKey) Sign(claims string) string {
	return must(must(must(jose.NewSigner(k.signer, nil)).Sign([]byte(claims))).CompactSerialize())
}

// Claims returns a token's payload.
func Claims(token string) string {
	return string(must(base64.RawURLEncoding.DecodeString(strings.Split(token, ".")[1])))
}

// JWK returns the public key as kube-apiserver lists it.
func (k *SigningKey) JWK() jose.JSONWebKey {
	key, _ := k.signer.Key.(jose.JSONWebKey)
	key.Use, key.Algorithm = "sig", string(k.signer.Algorithm)
	return key.Public()
}
