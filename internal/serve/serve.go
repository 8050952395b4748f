// Package serve has what the daemon and the webhook share as servers: taking a
// port, limiting its connections, and answering probes and scrapes.
package serve

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// MaxHeaderBytes is small, as net/http adds 4 KiB, and tiny headers take twenty times their size once parsed.
const MaxHeaderBytes = 4 << 10

const maxHealthConnections = 128

// Listen names flag in its errors, and gives ifPrivileged as the fix for a port below 1024.
func Listen(ctx context.Context, flag, address, ifPrivileged string) (net.Listener, error) {
	// Timeouts end a dead connection, so TCP's probes would only cost four system calls for each.
	listener, err := (&net.ListenConfig{KeepAlive: -1}).Listen(ctx, "tcp", address)
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("--%s: %w; %s give irsad CAP_NET_BIND_SERVICE", flag, err, ifPrivileged)
	}
	if err != nil {
		return nil, fmt.Errorf("--%s: %w; choose a free address of this machine", flag, err)
	}
	return listener, nil
}

// NewRegistry has the metrics of the process and its version.
func NewRegistry(version string) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	build := prometheus.NewGauge(prometheus.GaugeOpts{Name: "irsad_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version}})
	build.Set(1)
	registry.MustRegister(build, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

// Probes returns a router for /healthz and /readyz. Liveness depends on nothing
// outside: a restart mends neither AWS nor the cluster.
func Probes(ready func() error) chi.Router {
	router := chi.NewRouter()
	router.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	router.HandleFunc("/readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return router
}

// Health answers probes and /metrics until ctx ends. It has a port of its own, so that none of it is public.
func Health(ctx context.Context, listener net.Listener, ready func() error, registry *prometheus.Registry) error {
	router := Probes(ready)
	router.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	server := &http.Server{Handler: router, ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: MaxHeaderBytes}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(Limit(listener, maxHealthConnections)); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
