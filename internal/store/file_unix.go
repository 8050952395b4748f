//go:build unix

package store

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

// write leaves root's files to the folder's owner. Else a command under sudo
// would lock the daemon out of its own state.
func (f File) write(data []byte, lockFile string) error {
	folder, err := os.Stat(filepath.Dir(f.Path))
	if err != nil {
		return err
	}
	pending, err := renameio.NewPendingFile(f.Path, renameio.WithTempDir(filepath.Dir(f.Path)), renameio.WithStaticPermissions(f.Mode), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // At worst a temporary file stays.

	if owner, ok := folder.Sys().(*syscall.Stat_t); ok && os.Geteuid() == 0 && owner.Uid != 0 {
		uid, gid := int(owner.Uid), int(owner.Gid)
		if err := errors.Join(pending.Chown(uid, gid), os.Lchown(lockFile, uid, gid)); err != nil {
			return err
		}
	}
	if _, err := pending.Write(data); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}
