// Package acme gets the certificate of one host from an ACME CA, by TLS-ALPN-01,
// for any number of replicas that share a store.
//
// It does not use autocert, which orders from within handshakes, and whose cache
// has no compare-and-swap to keep replicas from each making an account and an order.
package acme

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/internal/tls/pki"
)

// A Manager orders only within Keep. Set its fields before the first call.
type Manager struct {
	Host, Directory, Email string
	// CAs may vouch for the directory's host, beside the system's.
	CAs []*x509.Certificate
	// Store holds private keys, and so does Spare: a node's copy of the certificate, or nil.
	Store, Spare store.Blob
	// Serving gets each certificate.
	Serving *pki.Serving

	status    atomic.Pointer[Status]
	hasRead   atomic.Bool
	challenge challenge
}

// A Status is how the certificate stands.
type Status struct {
	// NotAfter is zero if there is no certificate.
	NotAfter time.Time
	// Problem says what keeps a new one from coming, and the fix.
	Problem string
}

// Status is what Keep last saw. In a process that does not run it, it is what the store says.
func (m *Manager) Status(ctx context.Context) Status {
	if status := m.status.Load(); status != nil {
		return *status
	}
	s, err := m.read(ctx)
	if err != nil {
		return Status{Problem: err.Error()}
	}
	status := Status{Problem: s.problemAt(m.Directory)}
	if s.certificate != nil {
		status.NotAfter = s.certificate.Leaf.NotAfter
	}
	return status
}

// IsReady reports whether this process should get connections. It does not wait for a
// first certificate, as the CA's validation comes the same way as any other client.
func (m *Manager) IsReady() bool { return m.hasRead.Load() || m.Serving.Current() != nil }

func (m *Manager) serveSpare(ctx context.Context) error {
	if m.Spare == nil || m.Serving.Current() != nil {
		return nil
	}
	spare, err := m.Spare.Read(ctx)
	if err != nil || !spare.Exists {
		return err
	}
	certificate, err := parseCertificate(string(spare.Data))
	if err == nil {
		err = certificate.Leaf.VerifyHostname(m.Host)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", m.Spare, err)
	}
	m.Serving.Use(certificate)
	return nil
}

func (m *Manager) keepSpare(ctx context.Context, certificate string) error {
	if m.Spare == nil {
		return nil
	}
	spare, err := m.Spare.Read(ctx)
	if err == nil && string(spare.Data) != certificate {
		err = m.Spare.Swap(ctx, spare, []byte(certificate))
	}
	if errors.Is(err, store.ErrConflict) {
		return nil
	}
	return err
}
