package acme

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"time"

	"github.com/irsad/irsad/internal/store"
)

// A record is all that replicas share. It is one value, so that one swap changes it.
type record struct {
	AccountKey string `json:"account_key"`
	// Certificate is the chain and its key, in PEM, from the directory IssuedBy.
	Certificate string `json:"certificate,omitempty"`
	IssuedBy    string `json:"issued_by,omitempty"`

	// Directory is where the last order went.
	Directory string `json:"directory"`
	// Claim is set by the process that is ordering, and Token while the CA validates.
	Claim string `json:"claim,omitempty"`
	Token string `json:"token,omitempty"`
	// Attempts counts orders since the last success, and Problem says why the last one failed.
	Attempts int    `json:"attempts,omitempty"`
	Problem  string `json:"problem,omitempty"`
	// PauseSeconds is for how long after this write nobody orders. It runs on the
	// store's clock, which is the only one that replicas share.
	PauseSeconds int `json:"pause_seconds"`
}

func (r *record) pause(d time.Duration) { r.PauseSeconds = int(d.Seconds()) }

// stored is a record as it was read. Its keys are nil if it has none yet.
type stored struct {
	record
	snapshot    store.Snapshot
	accountKey  *ecdsa.PrivateKey
	certificate *tls.Certificate
}

func (s stored) isPaused() bool {
	return s.snapshot.Now.Before(s.snapshot.Written.Add(time.Duration(s.PauseSeconds) * time.Second))
}

// problemAt leaves out the failure of a directory that the settings no longer name.
func (r *record) problemAt(directory string) string {
	if r.Directory != directory {
		return ""
	}
	return r.Problem
}

func (m *Manager) read(ctx context.Context) (s stored, err error) {
	if s.snapshot, err = m.Store.Read(ctx); err != nil || !s.snapshot.Exists {
		return s, err
	}
	if err = s.decode(); err != nil {
		return stored{}, fmt.Errorf("the ACME state %s is damaged (%w); delete it, and irsad makes a new account and certificate", m.Store, err)
	}
	if s.certificate != nil && s.certificate.Leaf.VerifyHostname(m.Host) != nil {
		s.certificate = nil
	}
	return s, nil
}

// decode fills s from its snapshot.
func (s *stored) decode() (err error) {
	if len(s.snapshot.Data) > store.MaxSize {
		return errors.New("it is larger than the limit of 1 MiB")
	}
	if err = json.Unmarshal(s.snapshot.Data, &s.record); err == nil {
		s.accountKey, err = parseKey(s.AccountKey)
	}
	if err == nil && s.Certificate != "" {
		s.certificate, err = parseCertificate(s.Certificate)
	}
	return err
}

func (m *Manager) write(ctx context.Context, s stored) error {
	data, err := json.MarshalIndent(s.record, "", "  ")
	if err != nil {
		return err
	}
	return m.Store.Swap(ctx, s.snapshot, data)
}

var errClaimLost = errors.New("the ACME state was deleted or replaced during the order")

// amend changes the record, as long as claim still holds it.
func (m *Manager) amend(ctx context.Context, claim string, change func(*record)) error {
	s, err := m.read(ctx)
	if err != nil {
		return err
	}
	if s.Claim != claim {
		return errClaimLost
	}
	change(&s.record)
	return m.write(ctx, s)
}

func newKey() (key *ecdsa.PrivateKey, encoded string, err error) {
	if key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return nil, "", err
	}
	der, err := x509.MarshalECPrivateKey(key)
	return key, encodePEM("EC PRIVATE KEY", der), err
}

func parseKey(encoded string) (*ecdsa.PrivateKey, error) {
	block, _ := pem.Decode([]byte(encoded))
	if block == nil {
		return nil, errors.New("it has no account key")
	}
	return x509.ParseECPrivateKey(block.Bytes)
}

func parseCertificate(encoded string) (*tls.Certificate, error) {
	pair, err := tls.X509KeyPair([]byte(encoded), []byte(encoded))
	if err != nil {
		return nil, err
	}
	return &pair, nil
}

func encodePEM(label string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
}
