package acme

import (
	"context"
	"crypto/tls"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/acme"
)

const (
	// challengeReadInterval limits how often anonymous clients can make irsad read the store.
	challengeReadInterval = 500 * time.Millisecond
	challengeReadTimeout  = 3 * time.Second
)

var errNotPending = errors.New("no ACME challenge is pending for that name")

// A challengeCache holds the result of the last read of the pending challenge.
type challengeCache struct {
	mu          sync.Mutex
	readStarted time.Time
	certificate *tls.Certificate
	err         error
}

// IsValidation reports whether a TLS handshake is a CA's TLS-ALPN-01 validation, or claims to be one.
func IsValidation(hello *tls.ClientHelloInfo) bool {
	return slices.Equal(hello.SupportedProtos, []string{acme.ALPNProto})
}

// ChallengeCertificate returns the certificate that answers the pending challenge, whichever replica has placed the order.
//
// Concurrent callers share reads of the store, but each waits for a read that started after its own call.
// Otherwise an anonymous client that asks just before the CA could leave a stale refusal in the cache.
func (m *Manager) ChallengeCertificate(serverName string) (*tls.Certificate, error) {
	if !strings.EqualFold(serverName, m.Host) {
		return nil, errNotPending
	}
	calledAt := time.Now()
	cache := &m.challenge
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if !cache.readStarted.After(calledAt) {
		time.Sleep(time.Until(cache.readStarted.Add(challengeReadInterval)))
		cache.readStarted = time.Now()
		cache.certificate, cache.err = m.readChallengeCertificate()
	}
	return cache.certificate, cache.err
}

// readChallengeCertificate takes no context, because several callers share its result and none of them may cancel it.
func (m *Manager) readChallengeCertificate() (*tls.Certificate, error) {
	ctx, cancel := context.WithTimeout(context.Background(), challengeReadTimeout)
	defer cancel()
	stored, err := m.readState(ctx)
	if err != nil {
		return nil, err
	}
	if stored.Token == "" {
		return nil, errNotPending
	}
	certificate, err := (&acme.Client{Key: stored.accountKey}).TLSALPN01ChallengeCert(stored.Token, m.Host)
	return &certificate, err
}
