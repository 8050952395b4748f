// Package store keeps bytes that several processes share by compare-and-swap:
// in a file, a Secret or an S3 object.
package store

import (
	"context"
	"errors"
	"time"
)

// MaxSize is the most that irsad keeps in a Blob. It is also a Secret's limit.
const MaxSize = 1 << 20

// ErrConflict means that someone else wrote first. Read again, then decide again.
var ErrConflict = errors.New("changed by another writer")

// A Blob is one named value.
type Blob interface {
	// Read returns the value. Its absence is no error.
	Read(ctx context.Context) (Snapshot, error)
	// Swap writes data if the value is still as in seen, else it fails with ErrConflict.
	Swap(ctx context.Context, seen Snapshot, data []byte) error
	// String says where the value lives.
	String() string
}

// A Document is a Blob that is there to be served.
type Document interface {
	Blob
	// Delete succeeds if the value is gone already.
	Delete(ctx context.Context) error
}

// A Snapshot is a Blob at one moment.
type Snapshot struct {
	Exists bool
	// Data is cut short, a byte past MaxSize, for a value that is larger. Such a
	// value can still be replaced.
	Data []byte
	// Written and Now come from the store's clock, the one clock that all
	// writers share. They are set if the value exists.
	Written, Now time.Time
	// IsUnderSSES3 is whether an Object is encrypted in the way that anonymous readers can take.
	IsUnderSSES3 bool

	version string
	// isOtherwise is whether an IfForbidden read its second Blob.
	isOtherwise bool
}
