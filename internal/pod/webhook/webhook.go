// Package webhook is the admission webhook's process: its server, its view of the
// cluster's roles, its certificate, and its scan for pods that it has missed.
package webhook

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/serve"
	"github.com/irsad/irsad/internal/tls/pki"
)

const (
	// requestTimeout is the longest that an API server waits for a webhook.
	requestTimeout  = 30 * time.Second
	shutdownTimeout = 10 * time.Second
	// maxConnections gives two replicas room for five API servers, each with its 200 writes at once.
	maxConnections = 512
	// maxHeaders is ten times what an API server sends.
	maxHeaders = 100
	// softMemoryLimit leaves room for the binary within the chart's limit.
	softMemoryLimit = 192 << 20
)

// A process is what the webhook's parts share.
type process struct {
	config  config.Config
	log     *slog.Logger
	metrics *metrics
	faults  *faults
	// cluster is for all but reviews, which must not queue behind a list.
	cluster     *client.Client
	certificate pki.Serving
}

// A certifier keeps process.certificate.
type certifier interface {
	run(ctx context.Context)
	ready() error
}

// Run returns nil when ctx ends, and an error only at its start.
func Run(ctx context.Context, c config.Config, log *slog.Logger, version string) (err error) {
	p := &process{config: c, log: log}
	p.metrics = newMetrics(version, &p.certificate)
	p.faults = newFaults(log, p.metrics.failing)
	certifier, err := p.newCertifier()
	if err != nil {
		return err
	}
	if p.cluster, err = client.Connect(c.ClusterOptions(requestTimeout)); err != nil {
		return err
	}
	roles, err := p.newRoles()
	if err != nil {
		return err
	}
	ready := func() error { return cmp.Or(roles.ready(), certifier.ready()) }

	log.Info("starting", "version", version)
	serve.CollectBy(softMemoryLimit)
	group, ctx := errgroup.WithContext(ctx)
	if err := p.serve(ctx, group, &reviewer{settings: c.Injection(), roles: roles, log: log, metrics: p.metrics}, ready); err != nil {
		return err
	}
	for _, job := range []func(context.Context){certifier.run, roles.followAccounts, roles.followMappings, (&scanner{roles: roles}).run} {
		group.Go(func() error { job(ctx); return nil })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	log.Info("stopped")
	return nil
}

func (p *process) serve(ctx context.Context, group *errgroup.Group, reviewer *reviewer, ready func() error) error {
	w := p.config.Webhook
	secure, err := p.listen(ctx, "port", w.Port)
	if err != nil {
		return err
	}
	if w.MetricsPort != 0 {
		plain, err := p.listen(ctx, "metrics-port", w.MetricsPort)
		if err != nil {
			return errors.Join(err, secure.Close())
		}
		group.Go(func() error { return serve.Health(ctx, plain, ready, p.metrics.registry) })
	}

	router := serve.Probes(ready)
	router.Post("/mutate", reviewer.handler(false))
	router.Post("/mutate/required", reviewer.handler(true))
	// An API server speaks HTTP/1.1 to a Service anyway. With no HTTP/2, the limit on connections is one on requests too.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	server := &http.Server{
		Handler:           router,
		Protocols:         &protocols,
		TLSConfig:         &tls.Config{MinVersion: w.TLSMinVersion, CipherSuites: w.CipherSuites, GetCertificate: p.certificate.GetCertificate},
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: requestTimeout, WriteTimeout: requestTimeout,
		// Longer than the API server keeps a connection, so that it never sends on one that is closing.
		IdleTimeout: 2 * time.Minute, MaxHeaderBytes: serve.MaxHeaderBytes,
		ErrorLog: slog.NewLogLogger(p.log.Handler(), slog.LevelDebug),
	}
	group.Go(func() error {
		if err := server.ServeTLS(serve.Limit(secure, maxConnections), "", ""); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		<-ctx.Done()
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
		defer cancel()
		if server.Shutdown(grace) != nil {
			return server.Close()
		}
		return nil
	})
	return nil
}

func (p *process) listen(ctx context.Context, flag string, port uint16) (net.Listener, error) {
	listener, err := serve.Listen(ctx, flag, net.JoinHostPort(p.config.Webhook.BindAddress, strconv.Itoa(int(port))), "choose one such as 8443, or")
	if err == nil {
		p.log.Info("listening", "for", flag, "address", listener.Addr().String())
	}
	return listener, err
}

// A bell wakes a loop. Rings that come while it is busy count as one.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// await reports false once ctx has ended. A nil bell never rings.
func (b bell) await(ctx context.Context, atMost time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-b:
	case <-time.After(atMost):
	}
	return ctx.Err() == nil
}
