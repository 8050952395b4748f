package filestore

import "github.com/google/renameio/v2/maybe"

func (f File) write(data []byte, _ string) error { return maybe.WriteFile(f.Path, data, f.Mode) }

func leaveToFoldersOwner(string) error { return nil }
