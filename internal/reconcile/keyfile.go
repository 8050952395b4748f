package reconcile

import (
	"crypto/sha256"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"

	"github.com/irsad/irsad/internal/textfile"
	"github.com/irsad/irsad/keys"
)

type keyFile struct {
	path string
	read func() (keys.Set, error)
}

func newKeyFile(path string) keyFile {
	// A pipe, as from <(kubectl ...), has its content only once.
	if info, err := os.Stat(path); err == nil && info.Mode().Type() == fs.ModeNamedPipe {
		return keyFile{path, sync.OnceValues(func() (keys.Set, error) { return keys.ReadFile(path) })}
	}

	// A daemon reads several times a second, and a private key is slow to parse.
	type parsed struct {
		digest [sha256.Size]byte
		keys   keys.Set
	}
	var last atomic.Pointer[parsed]
	return keyFile{path, func() (keys.Set, error) {
		data, err := textfile.Read(path)
		current := parsed{digest: sha256.Sum256(data)}
		if known := last.Load(); err == nil && known != nil && known.digest == current.digest {
			return known.keys, nil
		}
		if err == nil {
			current.keys, err = keys.Parse(data)
		}
		if err != nil {
			return keys.ReadFile(path) // for its words
		}
		last.Store(&current)
		return current.keys, nil
	}}
}
