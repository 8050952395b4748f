package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/irsad/irsad/internal/tls/pki"
)

// renewalMargin is how long before a certificate ends that failed renewals need a person.
const renewalMargin = 14 * 24 * time.Hour

// certificateStep only reports. The daemon orders beside its passes, so that no key waits for a CA.
func (s *Server) certificateStep(ctx context.Context) Step {
	if s.Files != nil {
		return certificateFilesStep(s.Files)
	}
	switch status := s.ACME.Status(ctx); {
	case status.Problem != "":
		return Step{Name: StepCertificate, err: errors.New(status.Problem), isAside: true, mayPass: time.Until(status.NotAfter) > renewalMargin}
	case status.NotAfter.IsZero():
		return Step{Name: StepCertificate, Status: Skipped, Detail: "none yet; `irsad run` orders it from " + s.ACME.Directory}
	default:
		return Step{Name: StepCertificate, Detail: "in " + s.ACME.Store.String() + ", until " + status.NotAfter.UTC().Format(time.RFC3339)}
	}
}

// certificateFilesStep fails while the daemon refuses what the files hold.
func certificateFilesStep(files *pki.Files) Step {
	until := files.Serving.Current().Leaf.NotAfter.UTC().Format(time.RFC3339)
	if err := files.Problem(); err != nil {
		return Step{Name: StepCertificate, err: fmt.Errorf("%w. The certificate in use stays; its end is %s", err, until), isAside: true}
	}
	return Step{Name: StepCertificate, Detail: "in " + files.Cert + ", until " + until}
}

// awaitsCertificate tells a server that can answer nobody from one that cannot reach itself.
func (s *Server) awaitsCertificate(ctx context.Context) bool {
	return s.ACME != nil && s.ACME.Status(ctx).NotAfter.IsZero()
}
