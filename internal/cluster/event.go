package cluster

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// An Event is news for `kubectl get events`.
type Event struct {
	IsWarning       bool
	Reason, Message string
}

// Record attaches an Event to irsad's own ServiceAccount or, where it has none,
// to the namespace kube-system, which stands for the cluster.
func (c *Client) Record(ctx context.Context, e Event, host string) error {
	subject := corev1.ObjectReference{APIVersion: "v1", Kind: "Namespace", Name: metav1.NamespaceSystem}
	event := &corev1.Event{ObjectMeta: metav1.ObjectMeta{GenerateName: "irsad.", Namespace: metav1.NamespaceDefault}}
	if own := c.Place().ServiceAccount; own.Name != "" {
		subject.Kind, subject.Namespace, subject.Name = "ServiceAccount", own.Namespace, own.Name
		event.Namespace = own.Namespace
	}
	event.InvolvedObject, event.Source = subject, corev1.EventSource{Component: "irsad", Host: host}
	event.Type, event.Reason, event.Message = corev1.EventTypeNormal, e.Reason, fmt.Sprintf("%.1000s", e.Message)
	if e.IsWarning {
		event.Type = corev1.EventTypeWarning
	}
	event.Count, event.FirstTimestamp, event.LastTimestamp = 1, metav1.Now(), metav1.Now()
	return c.Save(ctx, "events", event)
}
