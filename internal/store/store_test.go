package store_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/internal/store/storetest"
	"github.com/irsad/irsad/internal/testkeys"
)

var errOutage = errors.New("outage")

// unreadable is a Blob whose reads fail with err.
type unreadable struct {
	store.Blob
	err error
}

func (u unreadable) Read(context.Context) (store.Snapshot, error) { return store.Snapshot{}, u.err }

func read(t *testing.T, blob store.Blob) store.Snapshot {
	t.Helper()
	return testkeys.Must(blob.Read(t.Context()))
}

func write(t *testing.T, blob store.Blob, value string) {
	t.Helper()
	if err := blob.Swap(t.Context(), read(t, blob), []byte(value)); err != nil {
		t.Fatal(err)
	}
}

func TestUpdateReadsAgainAfterAConflict(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		blob := &storetest.Memory{}
		err := store.Update(t.Context(), blob, func(current store.Snapshot) ([]byte, error) {
			if !current.Exists {
				write(t, blob, "theirs")
			}
			return slices.Concat(current.Data, []byte(" ours")), nil
		})
		if got := string(read(t, blob).Data); err != nil || got != "theirs ours" {
			t.Errorf("got %q, %v; want both writes", got, err)
		}
	})
}

func TestUpdateGivesUpOnEndlessConflicts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		blob := &storetest.Memory{}
		err := store.Update(t.Context(), blob, func(store.Snapshot) ([]byte, error) {
			write(t, blob, "theirs")
			return []byte("ours"), nil
		})
		if !errors.Is(err, store.ErrConflict) {
			t.Errorf("got %v, want ErrConflict", err)
		}
	})
}

func TestUpdateWritesNothing(t *testing.T) {
	errRefused := errors.New("refused")
	for name, test := range map[string]struct {
		readErr, changeErr, wantErr error
		data                        []byte
		wantChanges                 int
	}{
		"if change returns nil":    {wantChanges: 1},
		"if change fails":          {data: []byte("x"), changeErr: errRefused, wantErr: errRefused, wantChanges: 1},
		"if the read fails":        {data: []byte("x"), readErr: errOutage, wantErr: errOutage},
		"before the bucket exists": {readErr: store.ErrNoBucket, wantChanges: 1},
	} {
		t.Run(name, func(t *testing.T) {
			memory := &storetest.Memory{}
			var blob store.Blob = memory
			if test.readErr != nil {
				blob = unreadable{Blob: memory, err: test.readErr}
			}
			changes := 0
			err := store.Update(t.Context(), blob, func(store.Snapshot) ([]byte, error) {
				changes++
				return test.data, test.changeErr
			})
			if !errors.Is(err, test.wantErr) || changes != test.wantChanges {
				t.Errorf("got %v after %d calls of change, want %v after %d", err, changes, test.wantErr, test.wantChanges)
			}
			if read(t, memory).Exists {
				t.Error("a value was written")
			}
		})
	}
}

func TestPutWritesOnlyADifferentValue(t *testing.T) {
	blob := &storetest.Memory{}
	for i, step := range []struct {
		value     string
		wantWrite bool
	}{{"first", true}, {"first", false}, {"second", true}} {
		before := read(t, blob)
		if err := store.Put(t.Context(), blob, []byte(step.value)); err != nil {
			t.Fatal(err)
		}
		after := read(t, blob)
		wrote := after.Version != before.Version
		if string(after.Data) != step.value || wrote != step.wantWrite {
			t.Errorf("step %d: the value is %q and a write is %t, want %+v", i, after.Data, wrote, step)
		}
	}
}

func TestPutIgnoresANilBlob(t *testing.T) {
	if err := store.Put(t.Context(), nil, []byte("x")); err != nil {
		t.Error(err)
	}
}

func TestReadOptional(t *testing.T) {
	memory := &storetest.Memory{}
	write(t, memory, "value")
	if got := store.ReadOptional(t.Context(), memory); string(got.Data) != "value" {
		t.Errorf("got %+v, want the value", got)
	}
	for _, blob := range []store.Blob{nil, unreadable{Blob: memory, err: errOutage}} {
		if got := store.ReadOptional(t.Context(), blob); got.Exists {
			t.Errorf("%T: got %+v, want no value", blob, got)
		}
	}
}

func TestCheckUnchanged(t *testing.T) {
	holding := func(value string) store.Blob {
		blob := &storetest.Memory{}
		write(t, blob, value)
		return blob
	}
	missing := store.Snapshot{}
	present := store.Snapshot{Exists: true, Data: []byte("value")}
	for name, test := range map[string]struct {
		seen store.Snapshot
		blob store.Blob
		want error
	}{
		"still missing":      {missing, &storetest.Memory{}, nil},
		"the same data":      {present, holding("value"), nil},
		"other data":         {present, holding("other"), store.ErrConflict},
		"created but empty":  {missing, holding(""), store.ErrConflict},
		"deleted":            {present, &storetest.Memory{}, store.ErrConflict},
		"still no bucket":    {missing, unreadable{err: store.ErrNoBucket}, nil},
		"the bucket is gone": {present, unreadable{err: store.ErrNoBucket}, store.ErrNoBucket},
		"the read fails":     {missing, unreadable{err: errOutage}, errOutage},
	} {
		if err := store.CheckUnchanged(t.Context(), test.blob, test.seen); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
}
