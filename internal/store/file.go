package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// A File is a Blob on this machine. A lock file beside it orders its writers.
type File struct {
	Path string
	Mode fs.FileMode
}

func (f File) String() string { return f.Path }

// Read implements Blob.
func (f File) Read(context.Context) (Snapshot, error) {
	file, err := os.Open(f.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return Snapshot{}, nil
	}
	if err != nil {
		return Snapshot{}, stateDirError(err)
	}
	defer file.Close()

	info, err := file.Stat()
	if err != nil {
		return Snapshot{}, err
	}
	data, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return Snapshot{}, err
	}
	return Snapshot{Exists: true, Data: data, Written: info.ModTime(), Now: time.Now()}, nil
}

// Swap implements Blob.
func (f File) Swap(ctx context.Context, seen Snapshot, data []byte) error {
	folder := filepath.Dir(f.Path)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return stateDirError(err)
	}
	lock := flock.New(filepath.Join(folder, ".lock"))
	defer lock.Close()
	lockCtx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if _, err := lock.TryLockContext(lockCtx, 5*time.Millisecond); err != nil {
		return stateDirError(fmt.Errorf("lock %s: %w", lock.Path(), err))
	}

	current, err := f.Read(ctx)
	if err != nil {
		return err
	}
	if current.Exists != seen.Exists || !bytes.Equal(current.Data, seen.Data) {
		return fmt.Errorf("%s was %w", f, ErrConflict)
	}
	if err := f.write(data, lock.Path()); err != nil {
		return stateDirError(err)
	}
	return nil
}

func stateDirError(err error) error {
	return fmt.Errorf("%w; --state-dir must be a folder that this user may read and write", err)
}
