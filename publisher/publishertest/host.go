package publishertest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher"
)

// A Host is a Publisher under test, together with the means to observe it from outside.
type Host struct {
	Publisher publisher.Publisher
	Issuer    issuer.Issuer
	// Get returns what an anonymous client gets for a path below the issuer URL, or nil if the request is refused.
	Get func(path string) []byte
	// Storage holds everything that the Publisher could write.
	Storage Storage
	// KeyServer is set if the Mode is Served. It is told of the keys of each version of the ledger.
	KeyServer state.KeyServer
}

// Storage is a host's storage as another program with full access sees it. For stored documents, paths are those below the issuer URL.
type Storage interface {
	// Read returns nil if there is nothing at path.
	Read(path string) ([]byte, error)
	Write(path string, data []byte) error
	Delete(path string) error
	// Version returns a text that changes with every write, even with one that leaves the content as it was.
	Version() (string, error)
}

// A Dir is a Storage in the folder of that name.
type Dir string

func (d Dir) join(path string) string { return filepath.Join(string(d), filepath.FromSlash(path)) }

// Read implements Storage.
func (d Dir) Read(path string) ([]byte, error) {
	data, err := os.ReadFile(d.join(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// Write implements Storage.
func (d Dir) Write(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(d.join(path)), 0o700); err != nil {
		return err
	}
	return os.WriteFile(d.join(path), data, 0o600)
}

// Delete implements Storage.
func (d Dir) Delete(path string) error { return os.Remove(d.join(path)) }

// Version implements Storage. It includes the content of each file, because two quick writes can get the same modification time.
func (d Dir) Version() (string, error) {
	var version strings.Builder
	err := fs.WalkDir(os.DirFS(string(d)), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		fmt.Fprintln(&version, path, info.Mode(), info.ModTime())
		if entry.IsDir() {
			return nil
		}
		data, err := d.Read(path)
		version.Write(data)
		return err
	})
	return version.String(), err
}
