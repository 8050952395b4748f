//go:build unix

package filestore

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

func (f File) writeAtomically(data []byte, lockFile string) error {
	pending, err := renameio.NewPendingFile(f.Path,
		renameio.WithTempDir(filepath.Dir(f.Path)), renameio.WithStaticPermissions(f.Mode), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // At worst, a temporary file is left behind.

	if err := errors.Join(chownToParentOwner(pending.Name()), chownToParentOwner(lockFile)); err != nil {
		return err
	}
	if _, err := pending.Write(data); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}

// chownToParentOwner gives a file that root has created to the owner of the folder that it is in.
// Otherwise a command that runs under sudo would lock the daemon out of its own state.
func chownToParentOwner(path string) error {
	folder, err := os.Stat(filepath.Dir(path))
	if err != nil {
		return err
	}
	if owner, ok := folder.Sys().(*syscall.Stat_t); ok && os.Geteuid() == 0 && owner.Uid != 0 {
		return os.Lchown(path, int(owner.Uid), int(owner.Gid))
	}
	return nil
}
