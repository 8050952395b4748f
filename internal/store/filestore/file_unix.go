//go:build unix

package filestore

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

func (f File) write(data []byte, lockFile string) error {
	pending, err := renameio.NewPendingFile(f.Path,
		renameio.WithTempDir(filepath.Dir(f.Path)), renameio.WithStaticPermissions(f.Mode), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // At worst a temporary file stays.

	if err := errors.Join(leaveToFoldersOwner(pending.Name()), leaveToFoldersOwner(lockFile)); err != nil {
		return err
	}
	if _, err := pending.Write(data); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}

// leaveToFoldersOwner is for what root makes. Otherwise a command under sudo would lock the daemon out of its own state.
func leaveToFoldersOwner(path string) error {
	folder, err := os.Stat(filepath.Dir(path))
	if err != nil {
		return err
	}
	if owner, ok := folder.Sys().(*syscall.Stat_t); ok && os.Geteuid() == 0 && owner.Uid != 0 {
		return os.Lchown(path, int(owner.Uid), int(owner.Gid))
	}
	return nil
}
