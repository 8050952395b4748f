// Package bounded puts limits on what libraries read for irsad, which they would read without end.
package bounded

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// MiB is the unit of every limit here.
const MiB = 1 << 20

// ErrTooLarge is how a Body fails.
var ErrTooLarge = errors.New("its answer is larger than the limit")

// A Body is an answer that fails once it passes a limit.
type Body struct {
	io.ReadCloser
	limit, left int64
}

// NewBody takes the limit in bytes.
func NewBody(body io.ReadCloser, limit int64) *Body { return &Body{body, limit, limit} }

func (b *Body) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into[:min(int64(len(into)), b.left+1)])
	if int64(n) > b.left {
		n, err = int(b.left), fmt.Errorf("%w of %d MiB", ErrTooLarge, b.limit/MiB)
	}
	b.left -= int64(n)
	return n, err
}

// Renew begins the count again, for the next item of a stream.
func (b *Body) Renew() { b.left = b.limit }

// CheckFile refuses a file that is not safe to read whole, and more than once. One
// that is absent or a folder passes: its reader knows whether that is a fault.
func CheckFile(path string, limit int64) error {
	file, err := os.Stat(path)
	null, _ := os.Stat(os.DevNull)
	switch {
	case err != nil || os.SameFile(file, null):
		return nil //nolint:nilerr // See above.
	case file.Mode()&(fs.ModeNamedPipe|fs.ModeDevice) != 0:
		return errors.New("is a pipe or a device, but must be read more than once; name a plain file")
	case file.Size() > limit:
		return fmt.Errorf("larger than the limit of %d MiB; check that this is the right file", limit/MiB)
	}
	return nil
}
