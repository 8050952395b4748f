package webhook

import (
	"crypto/x509"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/irsad/irsad/internal/serve"
	"github.com/irsad/irsad/internal/tls/pki"
)

// An outcome is how a review ended.
type outcome string

const (
	injected  outcome = "injected"
	unchanged outcome = "unchanged"
	// doubted is a pod that was admitted though its role could not be looked up.
	doubted outcome = "doubted"
	refused outcome = "refused"
	invalid outcome = "invalid"
)

type metrics struct {
	registry *prometheus.Registry

	reviews          map[outcome]prometheus.Counter
	reviewDuration   prometheus.Histogram
	bundleWrites     prometheus.Counter
	missed, lastScan prometheus.Gauge
	failing, roles   *prometheus.GaugeVec
}

func newMetrics(version string, certificate *pki.Serving) *metrics {
	registry := serve.NewRegistry(version)
	with := promauto.With(prometheus.WrapRegistererWithPrefix("irsad_webhook_", registry))
	m := &metrics{
		registry: registry, reviews: map[outcome]prometheus.Counter{},
		reviewDuration: with.NewHistogram(prometheus.HistogramOpts{
			Name: "review_duration_seconds", Help: "How long reviews took.", Buckets: []float64{0.001, 0.005, 0.025, 0.1, 0.5, 2.5},
		}),
		bundleWrites: with.NewCounter(prometheus.CounterOpts{Name: "ca_bundle_writes_total", Help: "Times that this replica wrote the caBundle."}),
		missed:       with.NewGauge(prometheus.GaugeOpts{Name: "pods_missing_role", Help: "Pods that lacked their ServiceAccount's role at the last scan."}),
		lastScan:     with.NewGauge(prometheus.GaugeOpts{Name: "last_scan_timestamp_seconds", Help: "When a scan last ran to its end; 0 if none has."}),
		failing:      with.NewGaugeVec(prometheus.GaugeOpts{Name: "task_failing", Help: "1 if the task failed at its last try."}, []string{"task"}),
		roles:        with.NewGaugeVec(prometheus.GaugeOpts{Name: "roles", Help: "Annotated ServiceAccounts, and entries of the ConfigMap."}, []string{"source"}),
	}
	reviews := with.NewCounterVec(prometheus.CounterOpts{Name: "reviews_total", Help: "Admission reviews."}, []string{"result"})
	for _, o := range []outcome{injected, unchanged, doubted, refused, invalid} {
		m.reviews[o] = reviews.WithLabelValues(string(o))
	}
	with.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "certificate_expiry_timestamp_seconds", Help: "When the first certificate of the served chain expires; 0 before there is one.",
	}, func() float64 { return float64(expiryOf(certificate)) })
	return m
}

func expiryOf(serving *pki.Serving) (first int64) {
	current := serving.Current()
	if current == nil {
		return 0
	}
	first = current.Leaf.NotAfter.Unix()
	for _, der := range current.Certificate[1:] {
		if certificate, err := x509.ParseCertificate(der); err == nil {
			first = min(first, certificate.NotAfter.Unix())
		}
	}
	return first
}
