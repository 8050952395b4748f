package pki

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/irsad/irsad/internal/textfile"
)

// A Succession is the CAs that several servers share, the oldest first. Unlike
// an issuer's CA, which IAM pins, these are renewed.
type Succession []*CA

// ParseSuccession reads what Encode returned. No data is no CA.
func ParseSuccession(data []byte) (s Succession, err error) {
	blocks, err := textfile.PEM(data)
	if err != nil {
		return nil, err
	}
	if len(blocks)%2 != 0 || len(blocks) == 0 && len(data) > 0 {
		return nil, errors.New("must hold each CA's certificate, then its key")
	}
	for pair := range slices.Chunk(blocks, 2) {
		ca, err := ParseCA(slices.Concat(certificatePEM(pair[0].Bytes), pem.EncodeToMemory(&pem.Block{Type: pair[1].Label, Bytes: pair[1].Bytes})))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", pair[0], err)
		}
		s = append(s, ca)
	}
	return s, nil
}

// Encode holds the private keys.
func (s Succession) Encode() (data []byte) {
	for _, ca := range s {
		data = append(data, ca.encoded...)
	}
	return data
}

// Renewed drops what has expired, and adds a CA once the newest is in the last third of its life.
func (s Succession) Renewed(lifetime time.Duration, now time.Time) (Succession, error) {
	s = slices.DeleteFunc(slices.Clone(s), func(ca *CA) bool { return now.After(ca.Certificate.NotAfter) })
	if len(s) > 0 && s[len(s)-1].Certificate.NotAfter.Sub(now) > lifetime/3 {
		return s, nil
	}
	encoded, err := newCA(now, lifetime)
	if err != nil {
		return nil, err
	}
	ca, err := ParseCA(encoded)
	return append(s, ca), err
}

// A Handover is one server's way through a Succession, by which its clients never
// meet a CA that they do not trust. It goes by its own clock alone.
type Handover struct {
	// Settle is how long a change of the bundle may take to reach every client, and
	// also the longest time between two looks of any server.
	Settle time.Duration

	signer *CA
	// Both are by a certificate's DER.
	trustedSince, unwantedSince map[string]time.Time
}

// lingering, in Settles, lets every other server see a new CA, wait for it and switch.
const lingering = 6

// Bundle returns what clients should trust, given what they do. A certificate that
// this server has no use for stays for a while, as another may still be serving under it.
func (h *Handover) Bundle(s Succession, trusted []*x509.Certificate, now time.Time) (bundle []*x509.Certificate) {
	for _, ca := range s {
		bundle = append(bundle, ca.Certificate)
	}
	if h.signer != nil && !slices.ContainsFunc(bundle, h.signer.Certificate.Equal) && now.Before(h.signer.Certificate.NotAfter) {
		bundle = append(bundle, h.signer.Certificate)
	}
	unwanted := slices.DeleteFunc(slices.Clone(trusted), func(c *x509.Certificate) bool { return slices.ContainsFunc(bundle, c.Equal) })
	h.unwantedSince = carryOver(h.unwantedSince, unwanted, now)
	for _, certificate := range unwanted {
		if now.Sub(h.unwantedSince[string(certificate.Raw)]) < lingering*h.Settle && !slices.ContainsFunc(bundle, certificate.Equal) {
			bundle = append(bundle, certificate)
		}
	}
	return bundle
}

// Signer returns the newest CA that clients have trusted for long enough. Failing
// that it keeps the one that it has, or begins with the oldest that will last until it has waited.
func (h *Handover) Signer(s Succession, trusted []*x509.Certificate, now time.Time) *CA {
	h.trustedSince = carryOver(h.trustedSince, trusted, now)
	if h.signer == nil || now.After(h.signer.Certificate.NotAfter) {
		lasting := slices.IndexFunc(s, func(ca *CA) bool { return ca.Certificate.NotAfter.Sub(now) > 3*h.Settle })
		h.signer = s[max(0, lasting)]
	}
	for _, ca := range s {
		if since, ok := h.trustedSince[string(ca.Certificate.Raw)]; ok && now.Sub(since) >= h.Settle {
			h.signer = ca
		}
	}
	return h.signer
}

func carryOver(earlier map[string]time.Time, present []*x509.Certificate, now time.Time) map[string]time.Time {
	since := map[string]time.Time{}
	for _, certificate := range present {
		der := string(certificate.Raw)
		if since[der] = earlier[der]; since[der].IsZero() {
			since[der] = now
		}
	}
	return since
}

// ParseBundle passes over whatever is not a certificate, as the API server does.
func ParseBundle(data []byte) (certificates []*x509.Certificate) {
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil && block.Type == "CERTIFICATE" {
			certificates = append(certificates, certificate)
		}
	}
	return certificates
}
