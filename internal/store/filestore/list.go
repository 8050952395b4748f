package filestore

import (
	"errors"
	"io/fs"
	"os"
)

// List returns the names in a folder. A missing folder has none.
func List(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}
