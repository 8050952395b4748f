// Package rewrite changes a document that several writers share and that has no conditional write,
// such as a bucket policy or a role's trust policy.
package rewrite

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"
)

const (
	maxWrites = 6
	minPause  = 50 * time.Millisecond
	maxPause  = 2 * time.Second
)

// ErrOverwritten means that the change was missing after each of several writes.
var ErrOverwritten = errors.New("the change was gone again after each write, so something else keeps replacing the policy; stop that, and try again")

// UntilKept calls merge until it finds nothing to write. merge reads the document, and writes it if it lacks the change.
//
// A writer that read before our write undoes it with its own. That takes it about as long as merge took us,
// so the next read waits twice that long. A writer that is slower still goes unnoticed.
func UntilKept(ctx context.Context, merge func(context.Context) (wrote bool, err error)) error {
	for writes := 0; ; writes++ {
		began := time.Now()
		wrote, err := merge(ctx)
		if err != nil || !wrote {
			return err
		}
		if writes == maxWrites-1 {
			return ErrOverwritten
		}
		// The pause grows because AWS may answer with the old document for a while. The jitter parts writers that are in step.
		pause := min(max(2*time.Since(began), minPause<<writes), maxPause)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause + rand.N(pause/2)): //nolint:gosec // Jitter.
		}
	}
}
