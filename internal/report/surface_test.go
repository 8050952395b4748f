package report

import (
	"crypto/tls"
	"slices"
	"testing"

	"github.com/irsad/irsad/internal/testsurface"
)

func allMetrics() (ofAnyDaemon, ofAFleet testsurface.Metrics) {
	m := NewMetrics("test")
	m.WatchCertificate(func() *tls.Certificate { return nil })
	ofAnyDaemon = testsurface.MetricsOf(m.Registry)
	NewFleetMetrics(m)
	return ofAnyDaemon, slices.DeleteFunc(testsurface.MetricsOf(m.Registry), func(metric testsurface.Metric) bool {
		return slices.Contains(ofAnyDaemon.Pins(), metric.Name)
	})
}

func TestReferenceOfMetrics(t *testing.T) {
	ofAnyDaemon, ofAFleet := allMetrics()
	testsurface.CheckReference(t, "daemon metrics", ofAnyDaemon.Table())
	testsurface.CheckReference(t, "fleet metrics", ofAFleet.Table())
}

func TestPinnedMetrics(t *testing.T) {
	testsurface.CheckPins(t, "daemon-metrics", slices.Concat(allMetrics()).Pins())
}
