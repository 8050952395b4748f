package daemon

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/irsad/irsad/internal/reconcile"
)

type metrics struct {
	registry *prometheus.Registry

	passes, changes, requests, reloads *prometheus.CounterVec
	foreignKeys                        prometheus.Counter
	lastSuccess                        prometheus.Gauge
	keys, failing, warnings            *prometheus.GaugeVec
}

func newMetrics(version string, serves bool, front *front) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	counters := func(name, help, label string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
	}
	gauges := func(name, help, label string) *prometheus.GaugeVec {
		return with.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, []string{label})
	}

	m := &metrics{
		registry: registry,
		passes:   counters("irsad_passes_total", "Passes that ran to their end.", "result"),
		changes:  counters("irsad_changes_total", "Resources written.", "resource"),
		requests: counters("irsad_http_requests_total", "Requests to the issuer's server.", "code"),
		reloads:  counters("irsad_reloads_total", "Reloads of the settings.", "result"),
		keys:     gauges("irsad_keys", "Keys in each state.", "state"),
		failing:  gauges("irsad_step_failing", "1 if the step failed in the last pass.", "step"),
		warnings: gauges("irsad_warnings", "Warnings of the last pass.", "id"),
		foreignKeys: with.NewCounter(prometheus.CounterOpts{
			Name: "irsad_foreign_keys_total", Help: "Times that a pass found a key in the JWKS that it did not know.",
		}),
		lastSuccess: with.NewGauge(prometheus.GaugeOpts{
			Name: "irsad_last_success_timestamp_seconds", Help: "When a pass last ended with no failed step.",
		}),
	}
	m.passes.WithLabelValues("success")
	m.passes.WithLabelValues("failure")
	gauges("irsad_build_info", "Always 1.", "version").WithLabelValues(version).Set(1)
	if serves {
		with.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "irsad_certificate_expiry_timestamp_seconds", Help: "When the served certificate expires; 0 before there is one.",
		}, func() float64 {
			if certificate, err := front.getCertificate(nil); err == nil {
				return float64(certificate.Leaf.NotAfter.Unix())
			}
			return 0
		})
	}
	return m
}

func (m *metrics) countRequests(next http.Handler) http.Handler {
	return promhttp.InstrumentHandlerCounter(m.requests, next)
}

func (m *metrics) countChanges(step reconcile.Step) {
	for _, change := range step.Changes {
		m.changes.WithLabelValues(change.Resource).Inc()
	}
}

func (m *metrics) countForeignKeys(result reconcile.Result) {
	for _, warning := range result.Warnings {
		if warning.ID == reconcile.ForeignKey {
			m.foreignKeys.Inc()
		}
	}
}

func (m *metrics) observe(result reconcile.Result) {
	// A pass that could not read the ledger knows nothing of the keys.
	if len(result.Keys) > 0 {
		m.keys.Reset()
		for _, key := range result.Keys {
			m.keys.WithLabelValues(string(key.State)).Inc()
		}
	}
	m.failing.Reset()
	for _, step := range result.Steps {
		if gauge := m.failing.WithLabelValues(string(step.Name)); step.Status == reconcile.Failed {
			gauge.Set(1)
		}
	}
	m.warnings.Reset()
	for _, warning := range result.Warnings {
		m.warnings.WithLabelValues(string(warning.ID)).Inc()
	}
	if result.Err() != nil {
		m.passes.WithLabelValues("failure").Inc()
		return
	}
	m.lastSuccess.SetToCurrentTime()
	m.passes.WithLabelValues("success").Inc()
}
