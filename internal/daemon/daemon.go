// Package daemon repeats the pass, on every key change and on a timer, and runs
// the servers: the issuer's, and the one for health and metrics.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/publisher/https"
)

type daemon struct {
	config     config.Config
	reconciler *reconcile.Reconciler
	// server is nil unless the daemon serves the documents.
	server  *reconcile.Server
	log     *slog.Logger
	metrics *metrics
	// wake holds at most one request for a pass.
	wake      chan struct{}
	published atomic.Bool
}

// Run returns nil when ctx ends, and an error only for what no retry can mend.
func Run(ctx context.Context, c config.Config, reconciler *reconcile.Reconciler, log *slog.Logger, version string) error {
	d := &daemon{config: c, reconciler: reconciler, log: log, wake: make(chan struct{}, 1)}
	d.server, _ = reconciler.Host.(*reconcile.Server)
	d.metrics = newMetrics(version, d.server)
	if c.TLSCert != "" {
		if _, err := d.server.Certificate.Reload(c.TLSCert, c.TLSKey); err != nil {
			return err
		}
	}
	log.Info("starting", "version", version, "issuer_url", reconciler.Issuer.URL())

	// Both ports are taken before the first pass, so a clash leaves nothing written.
	public, err := d.listen(ctx, "listen", c.Listen)
	if err != nil {
		return err
	}
	private, err := d.listen(ctx, "metrics-listen", c.MetricsListen)
	if err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	if public != nil {
		d.server.Handler = https.NewHandler(reconciler.Issuer)
		handler := d.metrics.countRequests(d.server.Handler)
		group.Go(func() error { return https.Serve(ctx, public, handler, d.server.Certificate.GetCertificate, log) })
		group.Go(func() error { d.keepCertificate(ctx); return nil })
	}
	if private != nil {
		group.Go(func() error { return d.serveHealth(ctx, private) })
	}
	d.watchSources(ctx, group)
	group.Go(func() error { return d.repeatPasses(ctx) })

	if err := group.Wait(); err != nil {
		return err
	}
	log.Info("stopped")
	return nil
}

// listen returns nil for an empty address.
func (d *daemon) listen(ctx context.Context, flag, address string) (net.Listener, error) {
	if address == "" {
		return nil, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("--%s: %w; give irsad CAP_NET_BIND_SERVICE, or forward the port to a higher one", flag, err)
	}
	if err != nil {
		return nil, fmt.Errorf("--%s: %w; choose a free address of this machine", flag, err)
	}
	d.log.Info("listening", "for", flag, "address", listener.Addr().String())
	return listener, nil
}

// isReady never waits for the read-back: behind a load balancer, that needs a ready server.
func (d *daemon) isReady() bool {
	if d.server != nil {
		return d.server.IsReady()
	}
	return d.published.Load()
}
