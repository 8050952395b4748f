package reconcile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/publisher/s3"
)

// maxAttempts take about ten seconds together.
const maxAttempts = 20

// isConflict includes a new bucket that S3 does not show everywhere yet. None of
// these may be left to the SDK's retries, which would send a stale write again.
func isConflict(err error) bool {
	return errors.Is(err, store.ErrConflict) || errors.Is(err, s3.ErrExists) || errors.Is(err, iam.ErrExists) || errors.Is(err, errRelocated) ||
		apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) ||
		slices.Contains([]string{"ConcurrentModification", "OperationAborted", "NoSuchBucket", "DistributionAlreadyExists", "OriginAccessControlAlreadyExists", "PreconditionFailed"}, session.ErrorCode(err))
}

// retryConflicts runs attempt again, from its first read, for as long as other
// writers get in before it.
func retryConflicts(ctx context.Context, attempt func() error) error {
	for n := 1; ; n++ {
		err := attempt()
		if !isConflict(err) || n == maxAttempts || !backOff(ctx, n) {
			return err
		}
	}
}

// untilSettled is retryConflicts for attempts that record steps. Only the last conflict is shown.
func (p *pass) untilSettled(ctx context.Context, attempt func() error) error {
	again := false
	err := retryConflicts(ctx, func() error {
		if again {
			p.forgetConflicts()
		}
		again = true
		return attempt()
	})
	if isConflict(err) {
		for _, step := range p.result.Steps {
			if isConflict(step.err) {
				p.progress(step)
			}
		}
	}
	return err
}

func (p *pass) forgetConflicts() {
	for i, step := range p.result.Steps {
		if isConflict(step.err) {
			p.result.Steps[i] = Step{Name: step.Name, Status: Changed, Changes: step.Changes}
		}
	}
	p.result.Steps = slices.DeleteFunc(p.result.Steps, func(s Step) bool { return s.Status == Changed && len(s.Changes) == 0 })
}

func backOff(ctx context.Context, attempt int) bool {
	return pause(ctx, rand.N(time.Duration(attempt)*100*time.Millisecond)) //nolint:gosec // Jitter.
}

func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}

// unchanged is a second look, which tells a value that is lost or old from a read that was stale or early.
func unchanged(ctx context.Context, blob store.Blob, seen store.Snapshot) error {
	again, err := blob.Read(ctx)
	switch {
	case errors.Is(err, store.ErrNoBucket) && !seen.Exists:
		return nil
	case err == nil && (again.Exists != seen.Exists || !bytes.Equal(again.Data, seen.Data)):
		return fmt.Errorf("%s was %w", blob, store.ErrConflict)
	}
	return err
}
