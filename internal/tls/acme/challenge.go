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
	// challengeGap bounds the reads of the store that strangers can cause.
	challengeGap     = 500 * time.Millisecond
	challengeTimeout = 3 * time.Second
)

var errNotPending = errors.New("no ACME challenge is pending for that name")

// A challenge is the answer to validations, as of the read that began at readAt.
type challenge struct {
	mu     sync.Mutex
	readAt time.Time
	answer *tls.Certificate
	err    error
}

// IsValidation reports whether a client speaks as a CA does that validates by TLS-ALPN-01.
func IsValidation(hello *tls.ClientHelloInfo) bool {
	return slices.Equal(hello.SupportedProtos, []string{acme.ALPNProto})
}

// Answer returns the certificate that proves the order of any replica. Callers share
// reads of the store, but each waits for one that began after it came. So a stranger
// who asks first cannot leave a stale refusal for the CA.
func (m *Manager) Answer(serverName string) (*tls.Certificate, error) {
	if !strings.EqualFold(serverName, m.Host) {
		return nil, errNotPending
	}
	came, c := time.Now(), &m.challenge
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.readAt.After(came) {
		time.Sleep(time.Until(c.readAt.Add(challengeGap)))
		c.readAt = time.Now()
		c.answer, c.err = m.readAnswer()
	}
	return c.answer, c.err
}

// readAnswer is for several callers, so none of them may cancel it.
func (m *Manager) readAnswer() (*tls.Certificate, error) {
	ctx, cancel := context.WithTimeout(context.Background(), challengeTimeout)
	defer cancel()
	s, err := m.read(ctx)
	if err != nil {
		return nil, err
	}
	if s.Token == "" {
		return nil, errNotPending
	}
	answer, err := (&acme.Client{Key: s.accountKey}).TLSALPN01ChallengeCert(s.Token, m.Host)
	return &answer, err
}
