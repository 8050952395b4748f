package setup

import (
	"fmt"
	"path/filepath"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/publisher/folder"
)

// folder returns the host for --web-root. It refuses a ledger or a spare inside that folder, which the web server would make public.
func (s *Setup) folder(place config.State, spareDir string) (*folder.Publisher, error) {
	root, err := filepath.Abs(s.config.WebRoot)
	if err != nil {
		return nil, err
	}
	if !place.InDir && spareDir == "" {
		return folder.New(root), nil
	}
	dir, err := s.stateDir()
	if err != nil {
		return nil, err
	}
	dir, err = filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if relative, err := filepath.Rel(root, dir); err == nil && filepath.IsLocal(relative) {
		return nil, fmt.Errorf("the state folder %s is inside --web-root, where anyone could read the ledger; pass another --state-dir", dir)
	}
	return folder.New(root), nil
}
