package testsurface

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/irsad/irsad/internal/testkeys"
)

// A Metric describes one of the metrics whose names start with irsad_.
type Metric struct {
	Name, Help string
	Labels     []string
}

// Metrics are sorted by name.
type Metrics []Metric

// descPattern parses the text of a prometheus.Desc, which has no accessors.
var descPattern = regexp.MustCompile(
	`fqName: "(irsad_\w+)", help: ("(?:[^"\\]|\\.)*"),.* constLabels: \{(.*)\}, variableLabels: \{(.*)\}\}$`,
)

// MetricsOf returns a registry's metrics. It reads their descriptions, because a scrape omits a metric that has no series yet.
func MetricsOf(registry *prometheus.Registry) (metrics Metrics) {
	descs := make(chan *prometheus.Desc)
	go func() {
		registry.Describe(descs)
		close(descs)
	}()
	for desc := range descs {
		match := descPattern.FindStringSubmatch(desc.String())
		if match == nil {
			continue
		}
		metric := Metric{Name: match[1], Help: testkeys.Must(strconv.Unquote(match[2]))}
		for _, label := range strings.FieldsFunc(match[3]+","+match[4], func(r rune) bool { return r == ',' }) {
			name, _, _ := strings.Cut(label, "=")
			metric.Labels = append(metric.Labels, name)
		}
		metrics = append(metrics, metric)
	}
	slices.SortFunc(metrics, func(a, b Metric) int { return strings.Compare(a.Name, b.Name) })
	return metrics
}

// Pins returns a line for each name and each label.
func (metrics Metrics) Pins() (lines []string) {
	for _, metric := range metrics {
		lines = append(lines, metric.Name)
		for _, label := range metric.Labels {
			lines = append(lines, metric.Name+"{"+label+"}")
		}
	}
	return lines
}

// Table returns the metrics as a Markdown table for the reference page.
func (metrics Metrics) Table() string {
	table := Table("Metric", "Meaning")
	for _, metric := range metrics {
		name := metric.Name
		if len(metric.Labels) > 0 {
			name += "{" + strings.Join(metric.Labels, ",") + "}"
		}
		table += Row(Code(name), metric.Help)
	}
	return table
}
