package acme

import (
	"context"
	"crypto/ecdsa"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/irsad/irsad/internal/store"
)

// A record is the JSON that replicas share. It is a single value, so that one compare-and-swap changes all of it.
type record struct {
	AccountKey string `json:"account_key"`
	// Certificate is the chain and its private key, in PEM.
	Certificate string `json:"certificate,omitempty"`
	// IssuedBy is the URL of the directory that Certificate came from.
	IssuedBy string `json:"issued_by,omitempty"`

	// Directory is the URL of the directory that received the last order.
	Directory string `json:"directory"`
	// Claim is a random ID that the ordering process sets, so that it can tell whether the order is still its own.
	Claim string `json:"claim,omitempty"`
	// Token is the token of the pending challenge. With it, any replica can answer the CA's validation.
	Token string `json:"token,omitempty"`
	// Attempts counts the orders since the last one that succeeded.
	Attempts int `json:"attempts,omitempty"`
	// Problem says why the last order failed.
	Problem string `json:"problem,omitempty"`
	// PauseSeconds is how long after this write no replica may order.
	// It is measured on the store's clock, which is the only one that replicas share.
	PauseSeconds int `json:"pause_seconds"`
}

func (r *record) pauseOrders(duration time.Duration) { r.PauseSeconds = int(duration.Seconds()) }

// problemFor returns why the last order failed, unless that order went to another directory.
func (r *record) problemFor(directory string) string {
	if r.Directory != directory {
		return ""
	}
	return r.Problem
}

func (r *record) encode() ([]byte, error) { return json.MarshalIndent(r, "", "  ") }

// A state is a record as it was read from the store, with its keys parsed.
type state struct {
	record
	snapshot store.Snapshot
	// accountKey is nil if nothing is stored yet.
	accountKey *ecdsa.PrivateKey
	// certificate is nil if no certificate is stored for the Manager's host.
	certificate *tls.Certificate
}

func (s *state) areOrdersPaused() bool {
	return s.snapshot.Now.Before(s.snapshot.Written.Add(time.Duration(s.PauseSeconds) * time.Second))
}

func (s *state) ensureAccountKey() error {
	if s.accountKey != nil {
		return nil
	}
	var err error
	s.accountKey, s.AccountKey, err = newKey()
	return err
}

func (m *Manager) readState(ctx context.Context) (state, error) {
	snapshot, err := m.Store.Read(ctx)
	if err != nil {
		return state{}, err
	}
	return m.stateOf(snapshot)
}

// updateState applies change to the stored state, and starts again if another replica writes first.
func (m *Manager) updateState(ctx context.Context, change func(*state) error) error {
	return store.Update(ctx, m.Store, func(snapshot store.Snapshot) ([]byte, error) {
		current, err := m.stateOf(snapshot)
		if err != nil {
			return nil, err
		}
		if err := change(&current); err != nil {
			return nil, err
		}
		return current.encode()
	})
}

var errClaimLost = errors.New("the ACME state was deleted or replaced during the order")

// updateIfClaimed applies change to the stored record. It fails with errClaimLost if the record no longer holds claim.
func (m *Manager) updateIfClaimed(ctx context.Context, claim string, change func(*record)) error {
	return m.updateState(ctx, func(current *state) error {
		if current.Claim != claim {
			return errClaimLost
		}
		change(&current.record)
		return nil
	})
}

func (m *Manager) stateOf(snapshot store.Snapshot) (state, error) {
	if !snapshot.Exists {
		return state{snapshot: snapshot}, nil
	}
	parsed, err := parseState(snapshot)
	if err != nil {
		return state{}, fmt.Errorf("the ACME state %s is damaged (%w); delete it, and irsad creates a new account and certificate", m.Store, err)
	}
	if parsed.certificate != nil && parsed.certificate.Leaf.VerifyHostname(m.Host) != nil {
		parsed.certificate = nil
	}
	return parsed, nil
}

func parseState(snapshot store.Snapshot) (state, error) {
	if len(snapshot.Data) > store.MaxSize {
		return state{}, errors.New("it is larger than the limit of 1 MiB")
	}
	parsed := state{snapshot: snapshot}
	err := json.Unmarshal(snapshot.Data, &parsed.record)
	if err != nil {
		return state{}, err
	}
	parsed.accountKey, err = parseAccountKey(parsed.AccountKey)
	if err != nil {
		return state{}, err
	}
	if parsed.Certificate != "" {
		parsed.certificate, err = parseCertificate(parsed.Certificate)
	}
	return parsed, err
}
