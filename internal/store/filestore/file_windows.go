package filestore

import "github.com/google/renameio/v2/maybe"

// writeAtomically is only a plain write on Windows, which has no atomic rename.
func (f File) writeAtomically(data []byte, _ string) error {
	return maybe.WriteFile(f.Path, data, f.Mode)
}

// chownToParentOwner does nothing on Windows, where a new file inherits the permissions of its folder.
func chownToParentOwner(string) error { return nil }
