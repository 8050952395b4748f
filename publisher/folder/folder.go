// Package folder hosts an issuer's documents as two files, which the user's own web server offers at the issuer URL (--web-root).
package folder

import (
	"context"
	"path/filepath"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/internal/store/filestore"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher"
)

// A Publisher implements publisher.Publisher.
type Publisher struct {
	publisher.Defaults
	// Document returns the file for a path below the issuer URL.
	Document func(path string) store.Document
}

// New returns the Publisher whose files are below root.
func New(root string) *Publisher {
	return &Publisher{Document: func(path string) store.Document {
		return filestore.File{Path: filepath.Join(root, filepath.FromSlash(path)), Mode: 0o644, InWebRoot: true}
	}}
}

// Facts implements publisher.Publisher.
func (*Publisher) Facts() publisher.Facts {
	return publisher.Facts{Place: ledger.InFolder, Mode: publisher.Stored}
}

// Read implements publisher.Publisher.
func (p *Publisher) Read(ctx context.Context, _ *plan.Recorder, at publisher.Location) (publisher.Site, error) {
	documents, err := publisher.ReadDocuments(ctx, at.Issuer, p.Document(at.Issuer.JWKSPath()), p.Document(issuer.DiscoveryPath))
	if err != nil {
		return nil, plan.InStep(plan.StepDocuments, err)
	}
	return site{Documents: documents}, nil
}

type site struct {
	publisher.SiteDefaults
	publisher.Documents
}

func (s site) Plan(_ context.Context, recorder *plan.Recorder, decision publisher.Decision) publisher.Publication {
	publication := decision.NewPublication()
	publication.Hosting.Adopted = publication.Hosting.Adopted || s.AreAdopted(decision)
	publication.After = []plan.Step{s.PlanWrite(recorder, decision)}
	return publication
}
