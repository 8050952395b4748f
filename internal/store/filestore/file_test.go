package filestore

import (
	"errors"
	"path/filepath"
	"sync"
	"testing"

	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/internal/testkeys"
)

// The other stores are tested against real servers, in e2e.

func TestFileRefusesAStaleSwap(t *testing.T) {
	file := File{Path: filepath.Join(t.TempDir(), "new", "value"), Mode: 0o600}
	absent := testkeys.Must(file.Read(t.Context()))
	if err := file.Swap(t.Context(), absent, nil); err != nil {
		t.Fatal(err)
	}
	if err := file.Swap(t.Context(), absent, []byte("late")); !errors.Is(err, store.ErrConflict) {
		t.Errorf("got %v", err)
	}
	if got := testkeys.Must(file.Read(t.Context())); !got.Exists || len(got.Data) > 0 {
		t.Errorf("got %+v", got)
	}
}

func TestFileLosesNoUpdate(t *testing.T) {
	const writers, each = 4, 10
	file := File{Path: filepath.Join(t.TempDir(), "value"), Mode: 0o600}
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			for done := 0; done < each; {
				seen := testkeys.Must(file.Read(t.Context()))
				switch err := file.Swap(t.Context(), seen, append([]byte("x"), seen.Data...)); {
				case err == nil:
					done++
				case !errors.Is(err, store.ErrConflict):
					t.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
	if got := len(testkeys.Must(file.Read(t.Context())).Data); got != writers*each {
		t.Errorf("%d of %d updates are there", got, writers*each)
	}
}
