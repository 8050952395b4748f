package store

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/owner"
)

// A SecretClient is the part of *cluster.Client that keeps Secrets.
type SecretClient interface {
	Get(ctx context.Context, resource string, name client.ObjectName, into client.Object) (found bool, err error)
	Save(ctx context.Context, resource string, object client.Object) error
	ServerTime() time.Time
}

// A Secret is a Blob under one key of a Kubernetes Secret.
type Secret struct {
	Client SecretClient
	Name   client.ObjectName
	Key    string
	// Setting is the flag that names the Secret, for errors.
	Setting string
}

func (s Secret) String() string { return "secret://" + s.Name.String() }

// Read implements Blob.
func (s Secret) Read(ctx context.Context) (Snapshot, error) {
	secret, err := s.get(ctx)
	if secret == nil {
		return Snapshot{}, err
	}
	data, exists := secret.Data[s.Key]
	now := s.Client.ServerTime()
	return Snapshot{Exists: exists, Data: data, Written: lastWrite(secret, now), Now: now, version: secret.ResourceVersion}, nil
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

// Swap implements Blob.
func (s Secret) Swap(ctx context.Context, seen Snapshot, data []byte) error {
	secret, err := s.get(ctx)
	if err != nil {
		return err
	}
	if secret == nil {
		secret = &corev1.Secret{ObjectMeta: s.Name.Meta()}
		metav1.SetMetaDataLabel(&secret.ObjectMeta, owner.Managed, owner.Created)
	}
	if secret.ResourceVersion != seen.version {
		return fmt.Errorf("%s was %w", s, ErrConflict)
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	secret.Data[s.Key] = data

	err = s.Client.Save(ctx, "secrets", secret)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("%s was %w", s, ErrConflict)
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
	Blob
	Otherwise Blob
}

// Read implements Blob.
func (f IfForbidden) Read(ctx context.Context) (Snapshot, error) {
	snapshot, err := f.Blob.Read(ctx)
	if !apierrors.IsForbidden(err) {
		return snapshot, err
	}
	snapshot, err = f.Otherwise.Read(ctx)
	snapshot.isOtherwise = true
	return snapshot, err
}

// Swap implements Blob. It writes where seen was read.
func (f IfForbidden) Swap(ctx context.Context, seen Snapshot, data []byte) error {
	if seen.isOtherwise {
		return f.Otherwise.Swap(ctx, seen, data)
	}
	return f.Blob.Swap(ctx, seen, data)
}
