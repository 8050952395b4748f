package secretstore

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/irsad/irsad/internal/store"
)

// IfForbidden is a store.Blob that uses the embedded Blob, and falls back to Otherwise if RBAC forbids reading it.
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

// Swap implements store.Blob. It writes to the Blob that seen was read from.
func (f IfForbidden) Swap(ctx context.Context, seen store.Snapshot, data []byte) error {
	if seen.IsFromFallback {
		return f.Otherwise.Swap(ctx, seen, data)
	}
	return f.Blob.Swap(ctx, seen, data)
}
