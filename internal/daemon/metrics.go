package daemon

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/serve"
)

type metrics struct {
	registry *prometheus.Registry

	passes, changes, requests, reloads        *prometheus.CounterVec
	foreignKeys                               prometheus.Counter
	lastSuccess, lastForeignKey, needsPerson  prometheus.Gauge
	keys, failing, warnings, checks, replicas *prometheus.GaugeVec
	passDuration                              prometheus.Histogram
}

func newMetrics(version string, servesTLS bool, front *front) *metrics {
	registry := serve.NewRegistry(version)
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
		failing:  gauges("irsad_step_failing", "1 if the step failed in the last pass. In a fleet, for how many members it did.", "step"),
		warnings: gauges("irsad_warnings", "Warnings of the last pass.", "id"),
		checks:   gauges("irsad_check_success", "1 if a check from outside passed in the last pass, and 0 if it failed.", "check"),
		replicas: gauges("irsad_api_servers", "API server replicas that the last pass asked one by one.", "state"),
		foreignKeys: with.NewCounter(prometheus.CounterOpts{
			Name: "irsad_foreign_keys_total", Help: "Times that a pass found a key that nothing explains, in the JWKS or the ledger.",
		}),
		lastForeignKey: with.NewGauge(prometheus.GaugeOpts{
			Name: "irsad_last_foreign_key_timestamp_seconds", Help: "When a pass last found a key that nothing explains; 0 if none has.",
		}),
		needsPerson: with.NewGauge(prometheus.GaugeOpts{
			Name: "irsad_needs_person", Help: "1 if the last pass met something that no retry will mend.",
		}),
		passDuration: with.NewHistogram(prometheus.HistogramOpts{
			Name: "irsad_pass_duration_seconds", Help: "How long passes took.", Buckets: []float64{0.25, 0.5, 1, 2.5, 5, 10, 30, 60},
		}),
		lastSuccess: with.NewGauge(prometheus.GaugeOpts{
			Name: "irsad_last_success_timestamp_seconds", Help: "When a pass last ended with no failed step.",
		}),
	}
	m.passes.WithLabelValues("success")
	m.passes.WithLabelValues("failure")
	if servesTLS {
		with.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "irsad_certificate_expiry_timestamp_seconds", Help: "When the served certificate expires; 0 before there is one.",
		}, func() float64 {
			if certificate := front.certificate(); certificate != nil {
				return float64(certificate.Leaf.NotAfter.Unix())
			}
			return 0
		})
	}
	return m
}

func (m *metrics) countChanges(step reconcile.Step) {
	for _, change := range step.Changes {
		m.changes.WithLabelValues(change.Resource).Inc()
	}
}

// countAlarms counts a key in the JWKS each time that it is found, and one in the ledger, where it stays, once.
func (m *metrics) countAlarms(result reconcile.Result, news []reconcile.Warning) {
	for _, warning := range result.Warnings {
		if warning.ID == reconcile.ForeignKey || warning.ID.IsAlarm() && slices.Contains(news, warning) {
			m.foreignKeys.Inc()
			m.lastForeignKey.SetToCurrentTime()
		}
	}
}

func (m *metrics) observe(result reconcile.Result, took time.Duration) {
	m.countPass(result, took)
	m.needsPerson.Set(oneIf(result.State == reconcile.StateNeedsPerson))
	m.observeChecks(result.Checks)
	m.observeReplicas(result.Cluster)
	// A pass that could not read the ledger knows nothing of the keys.
	if len(result.Keys) > 0 {
		m.keys.Reset()
		for _, key := range result.Keys {
			m.keys.WithLabelValues(string(key.State)).Inc()
		}
	}
	m.failing.Reset()
	for _, step := range result.Steps {
		m.failing.WithLabelValues(string(step.Name)).Set(oneIf(step.Status == reconcile.Failed))
	}
	m.warnings.Reset()
	for _, warning := range result.Warnings {
		m.warnings.WithLabelValues(string(warning.ID)).Inc()
	}
}

func (m *metrics) countPass(result reconcile.Result, took time.Duration) {
	m.passDuration.Observe(took.Seconds())
	if result.Err() != nil {
		m.passes.WithLabelValues("failure").Inc()
		return
	}
	m.lastSuccess.SetToCurrentTime()
	m.passes.WithLabelValues("success").Inc()
}

func (m *metrics) observeChecks(checks reconcile.Checks) {
	for name, verdict := range map[string]reconcile.Verdict{"issuer": checks.Issuer, "token": checks.Token, "exchange": checks.Exchange} {
		if verdict == reconcile.Pass || verdict == reconcile.Fail {
			m.checks.WithLabelValues(name).Set(oneIf(verdict == reconcile.Pass))
		} else {
			m.checks.DeleteLabelValues(name)
		}
	}
}

func (m *metrics) observeReplicas(cluster *reconcile.Cluster) {
	if cluster == nil {
		return
	}
	var silent float64
	for _, replica := range cluster.Replicas {
		silent += oneIf(replica.Error != "")
	}
	m.replicas.WithLabelValues("answering").Set(float64(len(cluster.Replicas)) - silent)
	m.replicas.WithLabelValues("silent").Set(silent)
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
