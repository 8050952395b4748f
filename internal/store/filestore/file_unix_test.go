//go:build unix

package filestore

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/internal/testkeys"
)

func TestRootLeavesItsFilesToTheFoldersOwner(t *testing.T) {
	const service = 65532
	dir := t.TempDir()
	if err := os.Chown(dir, service, service); err != nil {
		t.Skip("needs root")
	}
	if err := (File{Path: filepath.Join(dir, "value"), Mode: 0o600}).Swap(t.Context(), store.Snapshot{}, []byte("x")); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"value", ".lock"} {
		info := testkeys.Must(os.Stat(filepath.Join(dir, name)))
		if owner := info.Sys().(*syscall.Stat_t).Uid; owner != service || info.Mode() != 0o600 {
			t.Errorf("%s has the owner %d and the mode %s", name, owner, info.Mode())
		}
	}
}
