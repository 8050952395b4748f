package reconcile

import (
	"context"
	"path/filepath"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/issuer"
)

// A Folder is a Host on this machine, which a web server offers at the issuer URL.
type Folder struct {
	Path string
}

type folderSite struct {
	storedDocuments
}

func (f *Folder) read(ctx context.Context, p *pass) (site, bool) {
	file := func(path string) store.File {
		return store.File{Path: filepath.Join(f.Path, filepath.FromSlash(path)), Mode: 0o644, InWebRoot: true}
	}
	documents, err := readDocuments(ctx, file(p.issuer().JWKSPath()), file(issuer.DiscoveryPath))
	if err != nil {
		p.fail(StepDocuments, err)
	}
	return &folderSite{documents}, err == nil
}

func (s *folderSite) follow(_ context.Context, _ *pass, _ storedLedger, readErr error) error {
	return readErr
}

func (s *folderSite) steps(_ context.Context, p *pass, d *decision) (before, after []Step) {
	return nil, []Step{s.step(p, d)}
}

func (s *folderSite) emptyingSteps(destroyed ledger.Ledger) []Step {
	return []Step{s.emptyingStep(destroyed)}
}
