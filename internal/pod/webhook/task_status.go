package webhook

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

// A task is a background job of the webhook. Its value is the label "task" in logs and metrics.
type task string

const (
	taskServiceAccounts task = "service-accounts"
	taskConfigMap       task = "configmap"
	taskMappings        task = "mappings"
	taskCertificate     task = "certificate"
	taskCABundle        task = "ca-bundle"
	taskConfiguration   task = "webhook-configuration"
	taskScan            task = "scan"
)

// taskStatus tracks which tasks are failing. It logs only changes, so that a repeated error does not flood the log.
type taskStatus struct {
	log     *slog.Logger
	failing *prometheus.GaugeVec

	mu sync.Mutex
	// lastErrors has an entry for each task that is failing.
	lastErrors map[task]string
}

func newTaskStatus(log *slog.Logger, failing *prometheus.GaugeVec) *taskStatus {
	return &taskStatus{log: log, failing: failing, lastErrors: map[task]string{}}
}

// record takes the result of a task's latest attempt. It ignores an attempt that a shutdown has cancelled.
func (s *taskStatus) record(name task, err error) {
	if errors.Is(err, context.Canceled) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	lastError, wasFailing := s.lastErrors[name]
	switch {
	case err == nil:
		if wasFailing {
			s.log.Info("task recovered", "task", name)
		}
		delete(s.lastErrors, name)
		s.failing.WithLabelValues(string(name)).Set(0)
	case err.Error() != lastError:
		s.log.Error("task failed", "task", name, "error", err.Error())
		s.lastErrors[name] = err.Error()
		s.failing.WithLabelValues(string(name)).Set(1)
	}
}
