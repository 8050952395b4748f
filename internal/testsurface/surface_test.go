package testsurface

import (
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
)

func TestOnlyTheNamedPartOfAPageIsReplaced(t *testing.T) {
	const page = "by hand\n<!-- make docs: a -->\n\nold\n\n<!-- end -->\n<!-- make docs: b -->\n\nold\n\n<!-- end -->\nby hand\n"
	for text, want := range map[string]string{"old": page, "new": strings.Replace(page, "old", "new", 1)} {
		if got, err := withPart(page, "a", text); err != nil || got != want {
			t.Errorf("%s: got %q, %v", text, got, err)
		}
	}
	if _, err := withPart(page, "c", "new"); err == nil {
		t.Error("a part that the page lacks went unnoticed")
	}
}

func TestAChangedMetricIsNoticed(t *testing.T) {
	pins := func(name string, labels ...string) []string {
		registry := prometheus.NewRegistry()
		options := prometheus.GaugeOpts{Name: name, Help: `"Help".`, ConstLabels: prometheus.Labels{"version": "1"}}
		registry.MustRegister(prometheus.NewGaugeVec(options, labels))
		return MetricsOf(registry).Pins()
	}
	before := pins("irsad_keys", "state")
	WantLost(t, before, pins("irsad_keys", "state", "alg"))
	WantLost(t, before, pins("irsad_keys", "status"), "irsad_keys{state}")
	WantLost(t, before, pins("irsad_key_count", "state"), "irsad_keys", "irsad_keys{state}", "irsad_keys{version}")
}
