package filestore

import (
	"path/filepath"
	"testing"

	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/internal/store/storetest"
)

var _ store.Document = File{}

func TestConformance(t *testing.T) {
	storetest.Run(t, func() store.Blob {
		return File{Path: filepath.Join(t.TempDir(), "missing", "folders", "value"), Mode: 0o600}
	})
}
