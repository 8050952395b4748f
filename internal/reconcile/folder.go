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
	// Document returns the file at a path below the issuer URL.
	Document func(path string) store.Document
}

// NewFolder returns the Folder whose files are below root.
func NewFolder(root string) *Folder {
	return &Folder{Document: func(path string) store.Document {
		return filestore.File{Path: filepath.Join(root, filepath.FromSlash(path)), Mode: 0o644, InWebRoot: true}
	}}
}

type folderSite struct {
	storedDocuments
}

func (f *Folder) read(ctx context.Context, p *pass) (site, bool) {
	documents, err := readDocuments(ctx, f.Document(p.issuer().JWKSPath()), f.Document(issuer.DiscoveryPath))
	if err != nil {
		p.fail(StepDocuments, err)
	}
	return &folderSite{documents}, err == nil
}

func (*Folder) place() ledger.Place { return ledger.InFolder }

func (*folderSite) locate(context.Context, *pass, storedLedger) error { return nil }

func (s *folderSite) steps(_ context.Context, p *pass, d *decision) (before, after []Step) {
	return nil, []Step{s.step(p, d)}
}

func (s *folderSite) emptyingSteps(destroyed ledger.Ledger) []Step {
	return []Step{s.emptyingStep(destroyed)}
}
