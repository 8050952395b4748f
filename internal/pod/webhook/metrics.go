package webhook

import (
	"crypto/x509"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/irsad/irsad/internal/serve"
	"github.com/irsad/irsad/internal/tls/pki"
)

// A reviewResult says how an admission review ended. Its value is the label "result" in the metrics.
type reviewResult string

const (
	resultInjected  reviewResult = "injected"
	resultUnchanged reviewResult = "unchanged"
	// resultLookupFailed means that the pod was admitted although its role could not be looked up.
	resultLookupFailed reviewResult = "doubted"
	resultRefused      reviewResult = "refused"
	resultInvalid      reviewResult = "invalid"
)

type metrics struct {
	registry *prometheus.Registry

	reviews         map[reviewResult]prometheus.Counter
	reviewDuration  prometheus.Histogram
	caBundleWrites  prometheus.Counter
	podsMissingRole prometheus.Gauge
	lastScan        prometheus.Gauge
	failingTasks    *prometheus.GaugeVec
	roles           *prometheus.GaugeVec
}

func newMetrics(version string, certificate *pki.Serving) *metrics {
	registry := serve.NewRegistry(version)
	factory := promauto.With(prometheus.WrapRegistererWithPrefix("irsad_webhook_", registry))
	m := &metrics{
		registry: registry,
		reviews:  map[reviewResult]prometheus.Counter{},
		reviewDuration: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "review_duration_seconds", Help: "How long reviews took.", Buckets: []float64{0.001, 0.005, 0.025, 0.1, 0.5, 2.5},
		}),
		caBundleWrites: factory.NewCounter(prometheus.CounterOpts{
			Name: "ca_bundle_writes_total", Help: "Times that this replica wrote the caBundle.",
		}),
		podsMissingRole: factory.NewGauge(prometheus.GaugeOpts{
			Name: "pods_missing_role", Help: "Pods that lacked their ServiceAccount's role at the last scan.",
		}),
		lastScan: factory.NewGauge(prometheus.GaugeOpts{
			Name: "last_scan_timestamp_seconds", Help: "When a scan last ran to its end; 0 if none has.",
		}),
		failingTasks: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "task_failing", Help: "1 if the task failed at its last try.",
		}, []string{"task"}),
		roles: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "roles", Help: "Annotated ServiceAccounts, and entries of the ConfigMap.",
		}, []string{"source"}),
	}
	reviews := factory.NewCounterVec(prometheus.CounterOpts{Name: "reviews_total", Help: "Admission reviews."}, []string{"result"})
	for _, result := range []reviewResult{resultInjected, resultUnchanged, resultLookupFailed, resultRefused, resultInvalid} {
		m.reviews[result] = reviews.WithLabelValues(string(result))
	}
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "certificate_expiry_timestamp_seconds", Help: "When the first certificate of the served chain expires; 0 before there is one.",
	}, func() float64 { return float64(earliestExpiry(certificate)) })
	return m
}

// earliestExpiry returns the Unix time at which the first certificate in the served chain expires, or 0 if nothing is served.
func earliestExpiry(serving *pki.Serving) int64 {
	current := serving.Current()
	if current == nil {
		return 0
	}
	earliest := current.Leaf.NotAfter.Unix()
	for _, der := range current.Certificate[1:] {
		if certificate, err := x509.ParseCertificate(der); err == nil {
			earliest = min(earliest, certificate.NotAfter.Unix())
		}
	}
	return earliest
}
