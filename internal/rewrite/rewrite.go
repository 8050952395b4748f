// Package rewrite changes a document that several writers share and that has no conditional write,
// such as a bucket policy or a role's trust policy. Start with [UntilKept].
package rewrite

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	maxWrites = 6
	minPause  = 50 * time.Millisecond
	maxPause  = 2 * time.Second
)

// ErrOverwritten means that the change was missing after each of several writes.
var ErrOverwritten = errors.New("the change was missing after each write, so something else keeps replacing the policy; " +
	"stop that, and try again")

// UntilKept calls merge until it finds nothing to write. merge reads the document, and writes it if it lacks the change.
//
// Another writer that read before our write undoes the change with its own write. That takes it about as long as
// merge took us, so the next read waits twice that long. A writer that is slower still goes unnoticed.
func UntilKept(ctx context.Context, merge func(context.Context) (wrote bool, err error)) error {
	var writes int
	var mergeTook time.Duration
	// The pause grows because AWS may answer with the old document for a while. The jitter separates concurrent writers.
	pause := wait.DelayFunc(func() time.Duration {
		return wait.Jitter(min(max(2*mergeTook, minPause<<(writes-1)), maxPause), 0.5)
	})
	const immediate, sliding = true, true // The first merge runs at once, and each pause begins when a merge has ended.
	return pause.Until(ctx, immediate, sliding, func(ctx context.Context) (isKept bool, err error) {
		began := time.Now()
		wrote, err := merge(ctx)
		if err != nil || !wrote {
			return err == nil, err
		}
		mergeTook = time.Since(began)
		writes++
		if writes == maxWrites {
			return false, ErrOverwritten
		}
		return false, nil
	})
}
