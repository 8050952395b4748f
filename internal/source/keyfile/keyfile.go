// Package keyfile is the source of keys for --key: a file with PEM, DER or a JWKS, read again at each look.
package keyfile

import (
	"crypto/sha256"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"

	"github.com/irsad/irsad/internal/source"
	"github.com/irsad/irsad/internal/textfile"
	"github.com/irsad/irsad/keys"
)

// New returns the source for the file at path. It reads nothing yet.
func New(path string) source.File {
	// A pipe, such as <(kubectl ...), gives its content only once.
	info, err := os.Stat(path)
	if err == nil && info.Mode().Type() == fs.ModeNamedPipe {
		return source.File{Name: path, Read: sync.OnceValues(func() (keys.Set, error) { return keys.ReadFile(path) })}
	}
	file := &cachedFile{path: path}
	return source.File{Name: path, Read: file.read}
}

// A cachedFile parses its content only when that has changed.
// A daemon reads several times a second, and a private key is slow to parse.
type cachedFile struct {
	path string
	last atomic.Pointer[parsedContent]
}

// parsedContent keeps a digest in place of the content, which may be a private key.
type parsedContent struct {
	digest [sha256.Size]byte
	keys   keys.Set
}

func (f *cachedFile) read() (keys.Set, error) {
	data, err := textfile.Read(f.path)
	if err != nil {
		return keys.ReadFile(f.path) // Its error names the file and the fix.
	}
	digest := sha256.Sum256(data)
	if last := f.last.Load(); last != nil && last.digest == digest {
		return last.keys, nil
	}
	set, err := keys.Parse(data)
	if err != nil {
		return keys.ReadFile(f.path)
	}
	f.last.Store(&parsedContent{digest: digest, keys: set})
	return set, nil
}
