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

func TestRootGivesItsFilesToTheOwnerOfTheFolder(t *testing.T) {
	const serviceUID = 65532
	dir := t.TempDir()
	if err := os.Chown(dir, serviceUID, serviceUID); err != nil {
		t.Skip("this test requires root")
	}
	file := File{Path: filepath.Join(dir, "value"), Mode: 0o600}
	if err := file.Swap(t.Context(), store.Snapshot{}, []byte("x")); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"value", lockFileName} {
		info := testkeys.Must(os.Stat(filepath.Join(dir, name)))
		if owner := info.Sys().(*syscall.Stat_t).Uid; owner != serviceUID || info.Mode() != 0o600 {
			t.Errorf("%s has the owner %d and the mode %s", name, owner, info.Mode())
		}
	}
}

func TestOnlyFoldersInAWebRootAreReadableByOthers(t *testing.T) {
	for inWebRoot, want := range map[bool]os.FileMode{false: 0o700, true: 0o755} {
		outer := filepath.Join(t.TempDir(), "outer")
		inner := filepath.Join(outer, "inner")
		file := File{Path: filepath.Join(inner, "value"), Mode: 0o600, InWebRoot: inWebRoot}
		if err := file.Swap(t.Context(), store.Snapshot{}, []byte("x")); err != nil {
			t.Fatal(err)
		}
		for _, folder := range []string{outer, inner} {
			if got := testkeys.Must(os.Stat(folder)).Mode().Perm(); got != want {
				t.Errorf("with InWebRoot %t, %s has the mode %s, want %s", inWebRoot, folder, got, want)
			}
		}
	}
}
