// Package daemon repeats the pass, on every key change and on a timer, and runs
// the servers: the issuer's, and the one for health and metrics.
package daemon

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/serve"
	"github.com/irsad/irsad/internal/setup"
	"github.com/irsad/irsad/publisher/https"
)

const (
	// maxConnections bounds the memory that a crowd on the public port can take.
	maxConnections = 256
	// softMemoryLimit leaves room for the binary within the chart's limit.
	softMemoryLimit = 80 << 20
)

// Options are what the command hands the daemon.
type Options struct {
	// Load reads the settings, at the start and at each SIGHUP.
	Load    func(getenv func(string) string) (*setup.Setup, error)
	Log     io.Writer
	Version string
}

// A daemon is what outlasts a reload.
type daemon struct {
	Options
	// started holds the settings that only a restart can change.
	started config.Config
	log     *slog.Logger
	level   slog.LevelVar
	metrics *metrics
	// passed is the socket that systemd listens on for irsad, or nil.
	passed net.Listener

	// running is nil until the node has a key file.
	running atomic.Pointer[worker]
	// established means that STS may depend on this process, which then never ends itself.
	established atomic.Bool
	front       front
	published   atomic.Bool
	// passBegan is in Unix seconds, and 0 between passes.
	passBegan atomic.Int64
}

// Run returns nil when ctx ends, and an error only for what no retry can mend.
func Run(ctx context.Context, options Options) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	d := &daemon{Options: options}
	s, err := d.start()
	if err != nil {
		return err
	}
	work, err := d.prepare(s, hangups)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	if err := d.serve(ctx, group); err != nil {
		return err
	}
	// Ready for systemd means well configured. Keys may take until the cluster is installed.
	notifyReady("starting")
	group.Go(func() error { d.feedWatchdog(ctx); return nil })
	if !d.started.Fleet.Enabled { // a fleet's heap is large
		serve.CollectBy(softMemoryLimit)
		group.Go(func() error { paceCollector(ctx); return nil })
	}
	group.Go(func() error { return work(ctx) })

	if err := group.Wait(); err != nil {
		return err
	}
	d.log.Info("stopped")
	return nil
}

// prepare checks the settings, and returns what runs the passes.
func (d *daemon) prepare(s *setup.Setup, hangups <-chan os.Signal) (work func(context.Context) error, err error) {
	if d.started.Fleet.Enabled {
		manager, err := d.newManager(s)
		return func(ctx context.Context) error { return manager.run(ctx, hangups) }, err
	}
	first, err := d.newShift(s)
	return func(ctx context.Context) error { return d.supervise(ctx, first, hangups) }, err
}

func (d *daemon) start() (s *setup.Setup, err error) {
	if d.passed, err = passedSocket(); err != nil {
		return nil, err
	}
	if s, err = d.load(); err != nil {
		return nil, err
	}
	d.started = s.Config()
	d.level.Set(d.started.LogLevel)
	d.log = d.started.LogFormat.NewLogger(d.Log, &d.level)
	d.metrics = newMetrics(d.Version, d.started.Listen != "" && !d.started.PlainHTTP, &d.front)
	d.log.Info("starting", "version", d.Version)
	return s, nil
}

// serve takes both ports before the first pass, so a clash leaves nothing written.
func (d *daemon) serve(ctx context.Context, group *errgroup.Group) error {
	public, err := d.listen(ctx, "listen", d.started.Listen, d.passed)
	if err != nil {
		return err
	}
	private, err := d.listen(ctx, "metrics-listen", d.started.MetricsListen, nil)
	if err != nil {
		return err
	}
	if public != nil {
		public, handler := serve.Limit(public, maxConnections), d.metrics.countRequests(&d.front)
		group.Go(func() error {
			if d.started.PlainHTTP {
				return https.ServePlain(ctx, public, handler, d.log)
			}
			return https.Serve(ctx, public, handler, d.front.getCertificate, d.log)
		})
	}
	if private != nil {
		group.Go(func() error { return serve.Health(ctx, private, d.ready, d.metrics.registry) })
	}
	return nil
}

// ready never waits for the read-back: behind a load balancer, that needs a ready server.
func (d *daemon) ready() error {
	isReady := d.published.Load()
	switch server := d.front.active(); {
	case server != nil && d.front.members != nil: // they are served from their ledgers, with no pass
		isReady = server.CanAnswer()
	case server != nil:
		isReady = server.IsReady()
	}
	if !isReady && d.started.ACME {
		return errors.New("no keys are published yet, or the ACME state cannot be read; the log says why")
	}
	if !isReady {
		return errors.New("no keys are published yet; the log says why")
	}
	return checkServedCertificate(d.front.active())
}
