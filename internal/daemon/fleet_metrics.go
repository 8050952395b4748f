package daemon

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/irsad/irsad/internal/kube/capi"
	"github.com/irsad/irsad/internal/reconcile"
)

// A census sums the members' last turns. No label names a cluster or a namespace.
type census struct {
	*metrics
	states, watches *prometheus.GaugeVec

	mu     sync.Mutex
	counts map[reading]float64
}

// A reading is one member's share in one series.
type reading struct {
	gauge *prometheus.GaugeVec
	label string
}

func newCensus(m *metrics) *census {
	with := promauto.With(m.registry)
	c := &census{
		metrics: m, counts: map[reading]float64{},
		states:  with.NewGaugeVec(prometheus.GaugeOpts{Name: "irsad_fleet_clusters", Help: "Clusters in each state."}, []string{"state"}),
		watches: with.NewGaugeVec(prometheus.GaugeOpts{Name: "irsad_fleet_watching", Help: "1 while changes arrive from the management cluster."}, []string{"resource"}),
	}
	for _, state := range capi.States() {
		c.states.WithLabelValues(string(state))
	}
	for _, resource := range []string{"clusters", "secrets"} {
		c.watches.WithLabelValues(resource)
	}
	return c
}

func (c *census) watching(resource string, report func(error)) func(error) {
	return func(err error) {
		c.watches.WithLabelValues(resource).Set(oneIf(err == nil))
		report(err)
	}
}

func (m *member) count(state capi.State, result reconcile.Result) {
	c := m.census
	tally := []reading{{c.states, string(state)}}
	for _, step := range result.Steps {
		// A cluster that has yet to boot is no fault of irsad's.
		if step.Status == reconcile.Failed && state != capi.Published {
			tally = append(tally, reading{c.failing, string(step.Name)})
		}
	}
	for _, warning := range result.Warnings {
		tally = append(tally, reading{c.warnings, string(warning.ID)})
	}
	for _, key := range result.Keys {
		tally = append(tally, reading{c.keys, string(key.State)})
	}
	c.replace(&m.tally, tally)
}

func (c *census) replace(tally *[]reading, next []reading) {
	c.mu.Lock()
	defer c.mu.Unlock()
	add := func(readings []reading, step float64) {
		for _, r := range readings {
			c.counts[r] += step
			r.gauge.WithLabelValues(r.label).Set(c.counts[r])
		}
	}
	add(next, 1)
	add(*tally, -1)
	*tally = next
	c.needsPerson.Set(oneIf(c.counts[reading{c.states, string(capi.NeedsPerson)}] > 0))
}
