// Package secretstore keeps a store.Blob under one key of a Kubernetes Secret.
package secretstore

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/owner"
	"github.com/irsad/irsad/internal/store"
)

// A Client is the part of *cluster.Client that keeps Secrets.
type Client interface {
	Get(ctx context.Context, resource string, name kube.ObjectName, into client.Object) (found bool, err error)
	Save(ctx context.Context, resource string, object client.Object) error
	ServerTime() time.Time
}

// A Secret is a Blob under one key of a Kubernetes Secret.
type Secret struct {
	Client Client
	Name   kube.ObjectName
	Key    string
	// Setting is the flag that names the Secret, for errors.
	Setting string
}

func (s Secret) String() string { return "secret://" + s.Name.String() }

// Read implements store.Blob.
func (s Secret) Read(ctx context.Context) (store.Snapshot, error) {
	secret, err := s.get(ctx)
	if secret == nil {
		return store.Snapshot{}, err
	}
	data, exists := secret.Data[s.Key]
	now := s.Client.ServerTime()
	return store.Snapshot{Exists: exists, Data: data, Written: lastWrite(secret, now), Now: now, Version: secret.ResourceVersion}, nil
}

// lastWrite errs late, which only keeps a key for longer.
func lastWrite(secret *corev1.Secret, now time.Time) time.Time {
	var last time.Time
	for _, entry := range secret.ManagedFields {
		if entry.Time != nil && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	if last.IsZero() {
		return now
	}
	return last
}

// Swap implements store.Blob.
func (s Secret) Swap(ctx context.Context, seen store.Snapshot, data []byte) error {
	secret, err := s.get(ctx)
	if err != nil {
		return err
	}
	if secret == nil {
		secret = &corev1.Secret{ObjectMeta: s.Name.Meta()}
		metav1.SetMetaDataLabel(&secret.ObjectMeta, owner.Managed, owner.Created)
	}
	if secret.ResourceVersion != seen.Version {
		return fmt.Errorf("%s was %w", s, store.ErrConflict)
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	secret.Data[s.Key] = data

	err = s.Client.Save(ctx, "secrets", secret)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("%s was %w", s, store.ErrConflict)
	}
	return err
}

// get returns nil if there is no such Secret. An empty one is taken as made for
// irsad, by someone who would not grant it the right to create Secrets.
func (s Secret) get(ctx context.Context) (*corev1.Secret, error) {
	var secret corev1.Secret
	found, err := s.Client.Get(ctx, "secrets", s.Name, &secret)
	if !found {
		return nil, err
	}
	if _, hasKey := secret.Data[s.Key]; !hasKey && len(secret.Data) > 0 && !owner.IsOurs(secret.Labels[owner.Managed]) {
		return nil, fmt.Errorf("the Secret %s holds someone else's data; name another with --%s", s.Name, s.Setting)
	}
	return &secret, nil
}

// IfForbidden is a Blob in a Secret, with another for a user whom RBAC does not let read that Secret.
type IfForbidden struct {
	store.Blob
	Otherwise store.Blob
}

// Read implements store.Blob.
func (f IfForbidden) Read(ctx context.Context) (store.Snapshot, error) {
	snapshot, err := f.Blob.Read(ctx)
	if !apierrors.IsForbidden(err) {
		return snapshot, err
	}
	snapshot, err = f.Otherwise.Read(ctx)
	snapshot.IsFromFallback = true
	return snapshot, err
}

// Swap implements store.Blob. It writes where seen was read.
func (f IfForbidden) Swap(ctx context.Context, seen store.Snapshot, data []byte) error {
	if seen.IsFromFallback {
		return f.Otherwise.Swap(ctx, seen, data)
	}
	return f.Blob.Swap(ctx, seen, data)
}
