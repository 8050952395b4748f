// Package secretstore keeps a store.Blob under one key of a Kubernetes Secret, and swaps it by its resourceVersion.
//
// Start with [Secret].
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

// A Client is the part of *client.Client that reads and writes Secrets.
// Its errors must wrap the API server's status errors, so that package apierrors recognises them.
type Client interface {
	// Get reads an object. An object that does not exist is no error.
	Get(ctx context.Context, resource string, name kube.ObjectName, into client.Object) (found bool, err error)
	// Save creates an object that has no resourceVersion, and fails with AlreadyExists if there is one by that name.
	// It updates any other object, and fails with Conflict if the object has changed, or with NotFound if it was deleted.
	Save(ctx context.Context, resource string, object client.Object) error
	// ServerTime returns the API server's clock at its latest response.
	ServerTime() time.Time
}

// A Secret is a store.Blob under one key of a Kubernetes Secret.
type Secret struct {
	Client Client
	Name   kube.ObjectName
	Key    string
	// Setting is the flag that names the Secret, without its dashes. Errors tell the user to change it.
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

// lastWrite returns when the Secret was last changed, or now if its managedFields do not say.
// A time that is too late is safe, because it only keeps a signing key published for longer.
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
	// For a new Secret, NotFound means that the namespace is missing, and trying again would not help.
	wasDeleted := seen.Version != "" && apierrors.IsNotFound(err)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || wasDeleted {
		return fmt.Errorf("%s was %w", s, store.ErrConflict)
	}
	return err
}

// get returns nil if the Secret does not exist, and refuses a Secret that holds only someone else's data.
// It accepts an empty Secret, because an administrator may create one in order not to grant irsad "create" on Secrets.
func (s Secret) get(ctx context.Context) (*corev1.Secret, error) {
	var secret corev1.Secret
	found, err := s.Client.Get(ctx, "secrets", s.Name, &secret)
	if !found {
		return nil, err
	}
	_, hasKey := secret.Data[s.Key]
	if !hasKey && len(secret.Data) > 0 && !owner.IsOurs(secret.Labels[owner.Managed]) {
		return nil, fmt.Errorf("the Secret %s holds someone else's data; name another with --%s", s.Name, s.Setting)
	}
	return &secret, nil
}
