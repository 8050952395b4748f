package webhook

import (
	"testing"

	"github.com/irsad/irsad/internal/testsurface"
)

func allMetrics() testsurface.Metrics { return testsurface.MetricsOf(newMetrics("test", nil).registry) }

func TestReferenceOfMetrics(t *testing.T) {
	testsurface.CheckReference(t, "webhook metrics", allMetrics().Table())
}

func TestPinnedMetrics(t *testing.T) {
	testsurface.CheckPins(t, "webhook-metrics", allMetrics().Pins())
}
