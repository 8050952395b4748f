package daemon

import (
	"slices"
	"testing"

	"github.com/irsad/irsad/internal/testsurface"
)

func allMetrics() (ofAnyDaemon, ofAFleet testsurface.Metrics) {
	m := newMetrics("test", true, nil)
	ofAnyDaemon = testsurface.MetricsOf(m.registry)
	newCensus(m)
	return ofAnyDaemon, slices.DeleteFunc(testsurface.MetricsOf(m.registry), func(metric testsurface.Metric) bool {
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
