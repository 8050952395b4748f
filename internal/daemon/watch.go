package daemon

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
)

// Sources are cheap to look at, unlike AWS. Comparing content needs no file
// events, which renames, swapped symlinks and NFS all defeat.
const (
	filePoll    = 500 * time.Millisecond
	clusterPoll = 5 * time.Second
	ledgerPoll  = 2 * time.Second
)

// watchSources starts what asks for a pass when keys change. Call it before the
// first pass, so that no change falls between that and the first look.
func (w *worker) watchSources(ctx context.Context, group *errgroup.Group) {
	watch := func(period time.Duration, changed func() bool) {
		group.Go(func() error {
			every(ctx, period, func() {
				if changed() {
					w.requestPass()
				}
			})
			return nil
		})
	}
	sources := w.reconciler.Sources
	if len(w.config.KeyFiles) > 0 {
		changed := detectChange(func() (string, error) { return digest(sources.FileKeys()) })
		changed()
		watch(filePoll, changed)
	}
	if sources.Cluster != nil {
		watch(clusterPoll, detectChange(func() (string, error) { return digest(sources.Cluster.Keys(ctx)) }))
	}
	if w.server != nil {
		watch(ledgerPoll, detectChange(func() (string, error) { return w.reconciler.LedgerEpoch(ctx) }))
	}
}

func (w *worker) requestPass() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// detectChange counts a source's failing or recovering as a change. So is the
// first look, since nothing says that a pass saw the same.
func detectChange(read func() (string, error)) func() bool {
	type look struct {
		content       string
		taken, failed bool
	}
	var last look
	return func() bool {
		content, err := read()
		previous := last
		last = look{content: content, taken: true, failed: err != nil}
		return last != previous
	}
}

func digest(set keys.Set, err error) (string, error) { return string(issuer.JWKS(set)), err }

func (w *worker) keepCertificate(ctx context.Context) {
	var lastProblem string
	every(ctx, filePoll, func() {
		changed, err := false, w.server.RenewCertificate(time.Now())
		if w.config.TLSCert != "" {
			changed, err = w.server.Certificate.Reload(w.config.TLSCert, w.config.TLSKey)
		}
		switch {
		case err == nil:
			lastProblem = ""
		case err.Error() != lastProblem:
			lastProblem = err.Error()
			w.log.Warn("keeping the certificate in use", "error", lastProblem)
		}
		if changed {
			w.log.Info("certificate reloaded", "not_after", w.server.Certificate.Current().Leaf.NotAfter)
			w.requestPass() // its CA may need a new thumbprint
		}
	})
}

func every(ctx context.Context, period time.Duration, do func()) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			do()
		}
	}
}
