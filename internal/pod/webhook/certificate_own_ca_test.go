package webhook

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/internal/store/storetest"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/internal/tls/pki"
)

// interceptedStore calls beforeSwap before each write, and fails the write with its error.
type interceptedStore struct {
	store.Blob
	beforeSwap func() error
}

func (s interceptedStore) Swap(ctx context.Context, seen store.Snapshot, data []byte) error {
	if err := s.beforeSwap(); err != nil {
		return err
	}
	return s.Blob.Swap(ctx, seen, data)
}

func TestReplicasThatStartTogetherShareOneCA(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		secret := &storetest.Memory{}
		var winner pki.CAList
		racing := interceptedStore{Blob: secret, beforeSwap: func() (err error) {
			winner, err = renewCAs(t.Context(), secret, time.Hour)
			return err
		}}
		loser, err := renewCAs(t.Context(), racing, time.Hour)
		if err != nil || len(loser) != 1 || !bytes.Equal(loser.Encode(), winner.Encode()) {
			t.Errorf("got %d CAs and %v, want only the other replica's CA", len(loser), err)
		}
	})
}

func TestANewCAIsNotUsedUntilItIsStored(t *testing.T) {
	secret := &storetest.Memory{}
	expiring := testkeys.Must(renewCAs(t.Context(), secret, time.Hour))
	errOutage := errors.New("outage")
	readOnly := interceptedStore{Blob: secret, beforeSwap: func() error { return errOutage }}

	got, err := renewCAs(t.Context(), readOnly, 24*time.Hour)
	if !errors.Is(err, errOutage) || !bytes.Equal(got.Encode(), expiring.Encode()) {
		t.Errorf("got %d CAs and %v, want the stored CA and the outage", len(got), err)
	}
}

func TestADamagedSecretIsNotOverwritten(t *testing.T) {
	secret := &storetest.Memory{}
	if err := store.Put(t.Context(), secret, []byte("damaged")); err != nil {
		t.Fatal(err)
	}
	cas, err := renewCAs(t.Context(), secret, time.Hour)
	if stored := testkeys.Must(secret.Read(t.Context())); err == nil || len(cas) > 0 || string(stored.Data) != "damaged" {
		t.Errorf("got %d CAs and %v, and the Secret holds %d bytes", len(cas), err, len(stored.Data))
	}
}
