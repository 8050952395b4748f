package reconcile

import (
	"context"
	"errors"
	"time"
)

// stepCertificate only reports. The daemon orders beside its passes, so that no key waits for a CA.
const stepCertificate StepName = "certificate"

func (s *Server) certificateStep(ctx context.Context) Step {
	switch status := s.ACME.Status(ctx); {
	case status.Problem != "":
		return Step{Name: stepCertificate, err: errors.New(status.Problem), isAside: true}
	case status.NotAfter.IsZero():
		return Step{Name: stepCertificate, Status: Skipped, Detail: "none yet; `irsad run` orders it from " + s.ACME.Directory}
	default:
		return Step{Name: stepCertificate, Detail: "in " + s.ACME.Store.String() + ", until " + status.NotAfter.UTC().Format(time.RFC3339)}
	}
}

// awaitsCertificate tells a server that can answer nobody from one that cannot reach itself.
func (s *Server) awaitsCertificate(ctx context.Context) bool {
	return s.ACME != nil && s.ACME.Status(ctx).NotAfter.IsZero()
}
