package daemon

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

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
func (d *daemon) watchSources(ctx context.Context, group *errgroup.Group) {
	watch := func(period time.Duration, changed func() bool) {
		group.Go(func() error {
			every(ctx, period, func() {
				if changed() {
					d.requestPass()
				}
			})
			return nil
		})
	}
	sources := d.reconciler.Sources
	if len(d.config.KeyFiles) > 0 {
		changed := detectChange(sources.FileKeys)
		changed()
		watch(filePoll, changed)
	}
	if sources.Cluster != nil {
		// The first look counts as a change, as taking it now could hold up the start.
		watch(clusterPoll, detectChange(func() (keys.Set, error) { return sources.Cluster.Keys(ctx) }))
	}
	if d.server != nil {
		watch(ledgerPoll, func() bool { return d.reconciler.LedgerMoved(ctx) })
	}
}

func (d *daemon) requestPass() {
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

// detectChange counts a source's failing, or recovering, as a change too.
func detectChange(read func() (keys.Set, error)) func() bool {
	var last keys.Set
	var lastFailed bool
	return func() bool {
		set, err := read()
		changed := !set.Equal(last) || lastFailed != (err != nil)
		last, lastFailed = set, err != nil
		return changed
	}
}

func (d *daemon) keepCertificate(ctx context.Context) {
	var lastProblem string
	every(ctx, filePoll, func() {
		changed, err := false, d.server.RenewCertificate(time.Now())
		if d.config.TLSCert != "" {
			changed, err = d.server.Certificate.Reload(d.config.TLSCert, d.config.TLSKey)
		}
		switch {
		case err == nil:
			lastProblem = ""
		case err.Error() != lastProblem:
			lastProblem = err.Error()
			d.log.Warn("keeping the certificate in use", "error", lastProblem)
		}
		if changed {
			d.log.Info("certificate reloaded", "not_after", d.server.Certificate.Current().Leaf.NotAfter)
			d.requestPass() // its CA may need a new thumbprint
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
