package webhook

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/pod/inject"
)

const (
	readyPollInterval = 200 * time.Millisecond
	// After a scan, the scanner rests scanIdleFactor times as long as the scan took, up to maxScanIdle.
	// In a large cluster it therefore lists pods only 1% of the time.
	scanIdleFactor = 100
	maxScanIdle    = 30 * time.Minute
	// maxEventsPerScan keeps the scan after an outage from flooding the cluster. Later scans report the remaining pods.
	maxEventsPerScan = 100
	// eventTTL is how long the API server keeps an Event by default. A pod is reported again after that.
	eventTTL = time.Hour
)

// A podScanner reports running pods that lack their role, for example because they were created while the webhook was down.
type podScanner struct {
	*roleResolver
	// reportedAt says when each pod that lacks its role last got an Event.
	reportedAt map[types.UID]time.Time
}

// A missedPod is a pod that lacks its role, with the message for its Event.
type missedPod struct {
	reference corev1.ObjectReference
	message   string
}

func (s *podScanner) run(ctx context.Context) {
	if s.config.Webhook.NoScan {
		return
	}
	const immediate, sliding = true, true
	isReady := func(context.Context) (bool, error) { return s.ready() == nil, nil }
	if err := wait.PollUntilContextCancel(ctx, readyPollInterval, immediate, isReady); err != nil {
		return // The webhook is stopping.
	}

	var idle time.Duration
	nextDelay := wait.DelayFunc(func() time.Duration { return max(idle, s.config.Webhook.ScanInterval) })
	_ = nextDelay.Until(ctx, immediate, sliding, func(ctx context.Context) (bool, error) { // It fails only when ctx ends.
		var err error
		idle, err = s.scanAndReport(ctx)
		s.tasks.record(taskScan, err)
		return false, nil
	})
}

// scanAndReport returns how long the scanner should rest, given how long the scan took.
func (s *podScanner) scanAndReport(ctx context.Context) (time.Duration, error) {
	start := time.Now()
	missed, err := s.scan(ctx)
	if err != nil {
		return 0, err
	}
	idle := min(scanIdleFactor*time.Since(start), maxScanIdle)
	return idle, s.report(ctx, missed)
}

// scan counts the pods that lack their role, and returns those that are due for an Event.
func (s *podScanner) scan(ctx context.Context) ([]missedPod, error) {
	var due []missedPod
	count := 0
	stillReported := map[types.UID]time.Time{}
	_, err := client.List(ctx, s.cluster, client.Collection{Resource: "pods", Fields: client.Unfinished}, func(pod *inject.Pod) {
		missed, isMissed := s.check(pod)
		if !isMissed {
			return
		}
		count++
		uid := missed.reference.UID
		if time.Since(s.reportedAt[uid]) < eventTTL {
			stillReported[uid] = s.reportedAt[uid]
		} else if len(due) < maxEventsPerScan {
			due = append(due, missed)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("%w, or pass --no-scan", err)
	}
	s.reportedAt = stillReported
	s.metrics.podsMissingRole.Set(float64(count))
	s.metrics.lastScan.SetToCurrentTime()
	return due, nil
}

// check reports whether a pod lacks the role of its ServiceAccount.
func (s *podScanner) check(pod *inject.Pod) (missedPod, bool) {
	account := kube.ObjectName{Namespace: pod.Metadata.Namespace, Name: pod.ServiceAccount()}
	role, hasRole := s.cachedRole(account)
	if !hasRole || pod.Metadata.DeletionTimestamp != "" {
		return missedPod{}, false
	}
	containers := s.settings.ContainersWithoutRole(pod)
	if len(containers) == 0 {
		return missedPod{}, false
	}
	return missedPod{
		reference: corev1.ObjectReference{
			APIVersion: "v1", Kind: "Pod", Namespace: account.Namespace, Name: pod.Metadata.Name, UID: types.UID(pod.Metadata.UID),
		},
		message: fmt.Sprintf("The ServiceAccount %s has the role %.200s, but these containers lack it, and may be using the node's: %s. "+
			"Recreate the pod; a restart of its containers does not help.", account.Name, role.ARN, strings.Join(containers, ", ")),
	}, true
}

// report records an Event on each pod. It continues after an error, and returns the last one.
func (s *podScanner) report(ctx context.Context, pods []missedPod) error {
	var lastErr error
	for _, pod := range pods {
		s.log.Warn("a pod lacks its role", "pod", pod.reference.Namespace+"/"+pod.reference.Name, "detail", pod.message)
		// All replicas derive the same ID within an hour, so the pod gets one Event and not one from each.
		eventID := fmt.Sprint(pod.reference.UID, time.Now().Truncate(eventTTL).Unix())
		event := client.Event{IsWarning: true, Reason: "RoleNotInjected", Message: pod.message}
		if err := s.cluster.RecordOnce(ctx, eventID, pod.reference, event); err != nil {
			lastErr = err
			continue
		}
		s.reportedAt[pod.reference.UID] = time.Now()
	}
	return lastErr
}
