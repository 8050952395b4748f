package daemon

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/setup"
	"github.com/irsad/irsad/publisher/https"
)

// A worker makes the passes for one reading of the settings.
type worker struct {
	*daemon
	config     config.Config
	reconciler *reconcile.Reconciler
	// server is nil unless the daemon serves the documents.
	server *reconcile.Server
	// wake holds at most one request for a pass.
	wake chan struct{}
	// retrying is whether the next pass comes by backoff, rather than by --interval.
	retrying  atomic.Bool
	announcer *announcer
}

func (d *daemon) newWorker(s *setup.Setup) (*worker, error) {
	reconciler, err := s.ForDaemon()
	if err != nil {
		return nil, err
	}
	w := &worker{daemon: d, config: s.Config(), reconciler: reconciler, wake: make(chan struct{}, 1), announcer: newAnnouncer()}
	if w.server, _ = reconciler.Host.(*reconcile.Server); w.server != nil {
		w.server.Handler = https.NewHandler(reconciler.Issuer)
		err = loadCertificateFiles(w.server, w.config.Serving)
	}
	return w, err
}

func (w *worker) run(ctx context.Context) error {
	w.running.Store(w)
	group, ctx := errgroup.WithContext(ctx)
	if w.server != nil {
		w.front.use(w.server)
		group.Go(func() error {
			w.keepCertificate(ctx, w.server, w.server.IsReady, w.requestPass)
			return nil
		})
	}
	if client := w.reconciler.Sources.Cluster; client != nil {
		group.Go(func() error { w.recordEvents(ctx, client); return nil })
	}
	w.watchSources(ctx, group)
	group.Go(func() error { return w.repeatPasses(ctx) })
	return group.Wait()
}
