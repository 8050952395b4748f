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

// A CAList holds the CAs that the replicas of the webhook share, oldest first.
// These CAs are rotated, unlike an issuer's CA, whose thumbprint IAM pins.
type CAList []*CA

// ParseCAList parses the output of [CAList.Encode]. Empty data is an empty list.
func ParseCAList(data []byte) (CAList, error) {
	blocks, err := textfile.PEM(data)
	if err != nil {
		return nil, err
	}
	if len(blocks)%2 != 0 || len(blocks) == 0 && len(data) > 0 {
		return nil, errors.New("it must hold the certificate of each CA, followed by its private key")
	}
	var cas CAList
	for pair := range slices.Chunk(blocks, 2) {
		certificate, key := pair[0], pair[1]
		keyPEM := pem.EncodeToMemory(&pem.Block{Type: key.Label, Bytes: key.Bytes})
		ca, err := ParseCA(slices.Concat(certificatePEM(certificate.Bytes), keyPEM))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", certificate, err)
		}
		cas = append(cas, ca)
	}
	return cas, nil
}

// Encode returns the CAs as PEM. The result includes their private keys.
func (l CAList) Encode() []byte {
	var data []byte
	for _, ca := range l {
		data = append(data, ca.encoded...)
	}
	return data
}

// Renewed returns the list without its expired CAs. It adds a new CA once the newest is in the last third of its lifetime.
func (l CAList) Renewed(lifetime time.Duration, now time.Time) (CAList, error) {
	valid := slices.DeleteFunc(slices.Clone(l), func(ca *CA) bool { return now.After(ca.Certificate.NotAfter) })
	if len(valid) > 0 && valid[len(valid)-1].Certificate.NotAfter.Sub(now) > lifetime/3 {
		return valid, nil
	}
	encoded, err := newCA(now, lifetime)
	if err != nil {
		return nil, err
	}
	ca, err := ParseCA(encoded)
	if err != nil {
		return nil, err
	}
	return append(valid, ca), nil
}

// A Rotation moves one replica from each CA of a [CAList] to the next, so that clients never see a CA that they do not trust yet.
// A new CA first enters the clients' CA bundle, and signs only after the bundle has had time to reach them.
// A Rotation compares only its own replica's times, so the replicas' clocks need not agree.
type Rotation struct {
	// PropagationDelay is the longest that a change of the bundle takes to reach every client.
	// Every replica must call Bundle and Signer at least this often.
	PropagationDelay time.Duration

	signer *CA
	// trustedSince says since when each certificate has been in the bundle.
	trustedSince firstSeen
	// unusedSince says since when each certificate has been in the bundle though this replica has no use for it.
	unusedSince firstSeen
}

// These durations are multiples of the PropagationDelay.
const (
	// unusedCADelays is how long an unused CA stays in the bundle.
	// In that time every other replica can see the new CA, wait for it to propagate and switch to it.
	unusedCADelays = 6
	// firstSignerDelays is how long a replica's first signer must remain valid, so that the replica can wait for a newer one.
	firstSignerDelays = 3
)

// Bundle returns the certificates that clients should trust, given those that they trust now.
// A certificate that this replica does not use stays for a while, because another replica may still sign with it.
func (r *Rotation) Bundle(cas CAList, trusted []*x509.Certificate, now time.Time) []*x509.Certificate {
	var bundle []*x509.Certificate
	isInBundle := func(certificate *x509.Certificate) bool { return slices.ContainsFunc(bundle, certificate.Equal) }
	for _, ca := range cas {
		bundle = append(bundle, ca.Certificate)
	}
	if r.signer != nil && !isInBundle(r.signer.Certificate) && now.Before(r.signer.Certificate.NotAfter) {
		bundle = append(bundle, r.signer.Certificate)
	}

	unused := slices.DeleteFunc(slices.Clone(trusted), isInBundle)
	r.unusedSince = r.unusedSince.updated(unused, now)
	for _, certificate := range unused {
		unusedFor := now.Sub(r.unusedSince[string(certificate.Raw)])
		if unusedFor < unusedCADelays*r.PropagationDelay && !isInBundle(certificate) {
			bundle = append(bundle, certificate)
		}
	}
	return bundle
}

// Signer returns the CA that should sign this replica's certificate: the newest one that clients have trusted for long enough.
// If there is no such CA, the replica keeps its signer, or starts with the oldest CA that is not about to expire.
// cas must not be empty.
func (r *Rotation) Signer(cas CAList, trusted []*x509.Certificate, now time.Time) *CA {
	r.trustedSince = r.trustedSince.updated(trusted, now)
	if r.signer == nil || now.After(r.signer.Certificate.NotAfter) {
		oldestUsable := slices.IndexFunc(cas, func(ca *CA) bool {
			return ca.Certificate.NotAfter.Sub(now) > firstSignerDelays*r.PropagationDelay
		})
		r.signer = cas[max(0, oldestUsable)]
	}
	for _, ca := range cas {
		if since, ok := r.trustedSince[string(ca.Certificate.Raw)]; ok && now.Sub(since) >= r.PropagationDelay {
			r.signer = ca
		}
	}
	return r.signer
}

// firstSeen maps the DER of a certificate to the time when the certificate appeared in a list.
type firstSeen map[string]time.Time

// updated returns the times for the certificates that are in the list now, and forgets all others.
func (f firstSeen) updated(present []*x509.Certificate, now time.Time) firstSeen {
	next := firstSeen{}
	for _, certificate := range present {
		since, isKnown := f[string(certificate.Raw)]
		if !isKnown {
			since = now
		}
		next[string(certificate.Raw)] = since
	}
	return next
}
