package webhook

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

// A task is one of those that run beside the reviews.
type task string

const (
	taskAccounts      task = "service-accounts"
	taskConfigMap     task = "configmap"
	taskMappings      task = "mappings"
	taskCertificate   task = "certificate"
	taskCABundle      task = "ca-bundle"
	taskConfiguration task = "webhook-configuration"
	taskScan          task = "scan"
)

// faults logs what is new about each task, so that a quiet log means a steady webhook.
type faults struct {
	log     *slog.Logger
	failing *prometheus.GaugeVec

	mu   sync.Mutex
	last map[task]string
}

func newFaults(log *slog.Logger, failing *prometheus.GaugeVec) *faults {
	return &faults{log: log, failing: failing, last: map[task]string{}}
}

// note takes the outcome of a task's latest try.
func (f *faults) note(t task, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch last, wasFailing := f.last[t]; {
	case errors.Is(err, context.Canceled):
	case err == nil:
		if wasFailing {
			f.log.Info("task recovered", "task", t)
		}
		delete(f.last, t)
		f.failing.WithLabelValues(string(t)).Set(0)
	case err.Error() != last:
		f.log.Error("task failed", "task", t, "error", err.Error())
		f.last[t] = err.Error()
		f.failing.WithLabelValues(string(t)).Set(1)
	}
}
