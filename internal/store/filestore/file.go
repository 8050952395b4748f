// Package filestore keeps a store.Blob in a local file, and swaps it under a lock with an atomic rename.
package filestore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/irsad/irsad/internal/store"
)

// A File is a Blob on this machine. A lock file beside it orders its writers.
type File struct {
	Path string
	Mode fs.FileMode
	// InWebRoot has missing folders made readable for a web server.
	InWebRoot bool
}

func (f File) String() string { return f.Path }

// Read implements store.Blob.
func (f File) Read(context.Context) (store.Snapshot, error) {
	if info, err := os.Stat(f.Path); err == nil && info.Mode().Type() == fs.ModeNamedPipe {
		return store.Snapshot{}, fmt.Errorf("%s is a pipe, where irsad keeps a plain file; remove it", f.Path)
	}
	file, err := os.Open(f.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return store.Snapshot{}, nil
	}
	if err != nil {
		return store.Snapshot{}, f.explain(err)
	}
	defer file.Close()

	info, err := file.Stat()
	if err != nil {
		return store.Snapshot{}, err
	}
	data, err := io.ReadAll(io.LimitReader(file, store.MaxSize+1))
	if err != nil {
		return store.Snapshot{}, err
	}
	return store.Snapshot{Exists: true, Data: data, Written: info.ModTime(), Now: time.Now()}, nil
}

// Swap implements store.Blob.
func (f File) Swap(ctx context.Context, seen store.Snapshot, data []byte) error {
	folder := filepath.Dir(f.Path)
	if err := f.makeFolder(folder); err != nil {
		return f.explain(err)
	}
	lock := flock.New(filepath.Join(folder, ".lock"))
	defer lock.Close()
	lockCtx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if _, err := lock.TryLockContext(lockCtx, 5*time.Millisecond); err != nil {
		return f.explain(fmt.Errorf("lock %s: %w", lock.Path(), err))
	}

	current, err := f.Read(ctx)
	if err != nil {
		return err
	}
	if current.Exists != seen.Exists || !bytes.Equal(current.Data, seen.Data) {
		return fmt.Errorf("%s was %w", f, store.ErrConflict)
	}
	if err := f.write(data, lock.Path()); err != nil {
		return f.explain(err)
	}
	return nil
}

// Delete implements store.Document.
func (f File) Delete(context.Context) error {
	if err := os.Remove(f.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return f.explain(err)
	}
	return nil
}

// makeFolder sets the mode of each new folder in a web root itself, whatever the umask.
func (f File) makeFolder(folder string) error {
	if _, err := os.Stat(folder); !errors.Is(err, fs.ErrNotExist) {
		return os.MkdirAll(folder, 0o700)
	}
	err := cmp.Or(f.makeFolder(filepath.Dir(folder)), os.MkdirAll(folder, 0o700))
	if err == nil && f.InWebRoot {
		return os.Chmod(folder, 0o755) //nolint:gosec // It is there to be read.
	}
	return cmp.Or(err, leaveToFoldersOwner(folder))
}

func (f File) explain(err error) error {
	setting := "--state-dir"
	if f.InWebRoot {
		setting = "--web-root"
	}
	return fmt.Errorf("%w; %s must be a folder that this user may read and write", err, setting)
}
