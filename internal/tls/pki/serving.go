package pki

import (
	"crypto/tls"
	"errors"
	"slices"
	"sync/atomic"
	"time"
)

// Serving holds the certificate that a server presents now. It is safe for
// concurrent use, and keeps its certificate whenever an update fails.
type Serving struct {
	current atomic.Pointer[tls.Certificate]
}

// Current returns the certificate, or nil if there is none yet.
func (s *Serving) Current() *tls.Certificate { return s.current.Load() }

// GetCertificate is the callback of that name in tls.Config.
func (s *Serving) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if certificate := s.Current(); certificate != nil {
		return certificate, nil
	}
	return nil, errors.New("no certificate yet")
}

// Renew replaces the certificate with one that ca issues for hosts.
// It keeps a certificate that ca has signed and that is in the first two thirds of its lifetime.
func (s *Serving) Renew(ca *CA, now time.Time, hosts ...string) error {
	if !s.needsRenewal(ca, now) {
		return nil
	}
	certificate, err := ca.issue(hosts, now)
	if err != nil {
		return err
	}
	s.current.Store(certificate)
	return nil
}

func (s *Serving) needsRenewal(ca *CA, now time.Time) bool {
	current := s.Current()
	if current == nil || current.Leaf.CheckSignatureFrom(ca.Certificate) != nil {
		return true
	}
	return !now.After(current.Leaf.NotBefore) || current.Leaf.NotAfter.Sub(now) <= leafLifetime/3
}

// Use starts serving a certificate, and reports whether it differs from the previous one.
func (s *Serving) Use(certificate *tls.Certificate) (changed bool) {
	previous := s.current.Swap(certificate)
	return previous == nil || !slices.EqualFunc(previous.Certificate, certificate.Certificate, slices.Equal)
}
