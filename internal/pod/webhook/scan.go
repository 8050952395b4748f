package webhook

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/pod/inject"
)

const (
	// idleFactor keeps the scans of a large cluster to one part in a hundred of the time.
	idleFactor   = 100
	maxScanPause = 30 * time.Minute
	// eventsPerScan keeps an outage's aftermath from flooding the cluster. Later scans report the rest.
	eventsPerScan = 100
	// eventLifetime is the API server's default.
	eventLifetime = time.Hour
)

// A scanner finds the pods that admission has missed, for whatever reason.
type scanner struct {
	*roles
	// reported is by the pod's UID.
	reported map[string]time.Time
}

type miss struct {
	pod  corev1.ObjectReference
	text string
}

func (s *scanner) run(ctx context.Context) {
	if s.config.Webhook.NoScan {
		return
	}
	var never bell
	for pause := time.Duration(0); never.await(ctx, pause); {
		if pause = 200 * time.Millisecond; s.ready() != nil {
			continue
		}
		began := time.Now()
		misses, err := s.scan(ctx)
		if pause = s.config.Webhook.ScanInterval; err == nil {
			pause = max(pause, min(idleFactor*time.Since(began), maxScanPause))
			err = s.report(ctx, misses)
		}
		s.faults.note(taskScan, err)
	}
}

// scan returns the misses that are due an Event.
func (s *scanner) scan(ctx context.Context) (due []miss, err error) {
	count, reported := 0, map[string]time.Time{}
	_, err = client.List(ctx, s.cluster, client.Collection{Resource: "pods", Fields: client.Unfinished}, func(pod *inject.Pod) {
		m, isMissed := s.check(pod)
		if !isMissed {
			return
		}
		count++
		if at := s.reported[pod.Metadata.UID]; time.Since(at) < eventLifetime {
			reported[pod.Metadata.UID] = at
		} else if len(due) < eventsPerScan {
			due = append(due, m)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("%w, or pass --no-scan", err)
	}
	s.reported = reported
	s.metrics.missed.Set(float64(count))
	s.metrics.lastScan.SetToCurrentTime()
	return due, nil
}

func (s *scanner) check(pod *inject.Pod) (miss, bool) {
	account := kube.ObjectName{Namespace: pod.Metadata.Namespace, Name: pod.ServiceAccount()}
	role, hasRole := s.cached(account)
	if !hasRole || pod.Metadata.DeletionTimestamp != "" {
		return miss{}, false
	}
	lacking := s.settings.Lacking(pod)
	if len(lacking) == 0 {
		return miss{}, false
	}
	return miss{
		pod: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: account.Namespace, Name: pod.Metadata.Name, UID: types.UID(pod.Metadata.UID)},
		text: fmt.Sprintf("The ServiceAccount %s has the role %.200s, but these containers lack it, and may be using the node's: %s. Recreate the pod; a restart of its containers does not help.",
			account.Name, role.ARN, strings.Join(lacking, ", ")),
	}, true
}

func (s *scanner) report(ctx context.Context, misses []miss) (lastErr error) {
	for _, m := range misses {
		s.log.Warn("a pod lacks its role", "pod", m.pod.Namespace+"/"+m.pod.Name, "detail", m.text)
		// Replicas agree on the hour, and so on the Event's name.
		id := fmt.Sprint(m.pod.UID, time.Now().Truncate(eventLifetime).Unix())
		if err := s.cluster.RecordOnce(ctx, id, m.pod, client.Event{IsWarning: true, Reason: "RoleNotInjected", Message: m.text}); err != nil {
			lastErr = err
			continue
		}
		s.reported[string(m.pod.UID)] = time.Now()
	}
	return lastErr
}
