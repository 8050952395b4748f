package serve

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const maxHealthConnections = 128

// NewRegistry returns a registry with the standard Go and process metrics, and with irsad's version.
func NewRegistry(version string) *prometheus.Registry {
	buildInfo := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "irsad_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version},
	})
	buildInfo.Set(1)
	registry := prometheus.NewRegistry()
	registry.MustRegister(buildInfo, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

// Probes returns a router for /healthz and /readyz.
// Liveness depends on nothing outside the process, because a restart fixes neither AWS nor the cluster.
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

// Health serves the probes and /metrics until ctx ends. It takes a listener of its own, so that they are not on the public port.
func Health(ctx context.Context, listener net.Listener, ready func() error, registry *prometheus.Registry) error {
	router := Probes(ready)
	router.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	server := &http.Server{
		Handler:        router,
		ReadTimeout:    10 * time.Second,
		WriteTimeout:   10 * time.Second,
		IdleTimeout:    time.Minute,
		MaxHeaderBytes: MaxHeaderBytes,
	}
	stop := context.AfterFunc(ctx, func() { _ = server.Close() })
	defer stop()
	if err := server.Serve(LimitConnections(listener, maxHealthConnections)); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
