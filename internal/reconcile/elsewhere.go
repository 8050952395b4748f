package reconcile

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"github.com/irsad/irsad/internal/pki"
	"github.com/irsad/irsad/issuer"
)

// ErrServedElsewhere means that this process has another ledger or CA than one
// that serves the same issuer. STS would get other keys from each.
var ErrServedElsewhere = errors.New("servers of one issuer must share one ledger and CA")

func servedElsewhere(evidence string) error {
	return fmt.Errorf("%s, but %w; pass the --state-dir or --state that it has, and for several nodes --state secret://kube-system/irsad-state on each. If its state is lost for good, run `irsad apply --adopt` once",
		evidence, ErrServedElsewhere)
}

func isAnotherIrsad(fetchErr error) bool {
	untrusted, ok := errors.AsType[*issuer.UntrustedError](fetchErr)
	return ok && pki.LooksLikeIrsads(untrusted.Last) && errors.As(fetchErr, new(x509.UnknownAuthorityError))
}

// lookForOthers asks the issuer's URL before a first ledger is made, as another
// process may be serving from one that was lost, or that lies elsewhere.
func (s *serverSite) lookForOthers(ctx context.Context, p *pass, stored storedLedger) error {
	briefly, cancel := context.WithTimeout(ctx, 2*time.Second) // readiness waits for this
	defer cancel()
	found, err := p.web.fetch(briefly, s.Issuer, p.trust())
	if err != nil && !isAnotherIrsad(err) {
		return nil
	}
	// What answered may be a replica that has made the shared state just now.
	if moved := cmp.Or(unchanged(ctx, p.Ledger, stored.snapshot), unchanged(ctx, s.CA, s.storedCA)); moved != nil {
		return moved
	}
	if err != nil && !p.Consent.AdoptDocuments {
		return servedElsewhere(s.Issuer.URL() + " answers under the CA of another irsad")
	}
	s.hosted.exists, s.hosted.keys = err == nil, found.Keys
	return nil
}
