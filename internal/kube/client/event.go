package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// An Event is a Kubernetes Event, as `kubectl get events` shows it.
type Event struct {
	IsWarning       bool
	Reason, Message string
}

// Record attaches an Event to irsad's own ServiceAccount or, where it has none,
// to the namespace kube-system, which stands for the cluster.
func (c *Client) Record(ctx context.Context, event Event, host string) error {
	subject := corev1.ObjectReference{APIVersion: "v1", Kind: "Namespace", Name: metav1.NamespaceSystem}
	if own := c.Place().ServiceAccount; own.Name != "" {
		subject = corev1.ObjectReference{APIVersion: "v1", Kind: "ServiceAccount", Namespace: own.Namespace, Name: own.Name}
	}
	return c.RecordOn(ctx, subject, event, host)
}

// RecordOn attaches an Event to subject.
func (c *Client) RecordOn(ctx context.Context, subject corev1.ObjectReference, event Event, host string) error {
	return c.record(ctx, metav1.ObjectMeta{GenerateName: "irsad."}, subject, event, host)
}

// RecordOnce attaches an Event to subject, unless any process has done so with the same id.
func (c *Client) RecordOnce(ctx context.Context, id string, subject corev1.ObjectReference, event Event) error {
	sum := sha256.Sum256([]byte(id))
	err := c.record(ctx, metav1.ObjectMeta{Name: fmt.Sprintf("irsad.%x", sum[:10])}, subject, event, "")
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func (c *Client) record(ctx context.Context, meta metav1.ObjectMeta, subject corev1.ObjectReference, event Event, host string) error {
	meta.Namespace = cmp.Or(subject.Namespace, metav1.NamespaceDefault)
	eventType := corev1.EventTypeNormal
	if event.IsWarning {
		eventType = corev1.EventTypeWarning
	}
	now := metav1.Now()
	return c.Save(ctx, "events", &corev1.Event{
		ObjectMeta:     meta,
		InvolvedObject: subject,
		Source:         corev1.EventSource{Component: "irsad", Host: host},
		Type:           eventType,
		Reason:         event.Reason,
		Message:        fmt.Sprintf("%.1000s", event.Message),
		Count:          1,
		FirstTimestamp: now,
		LastTimestamp:  now,
	})
}
