package s3

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/aws/smithy-go"
)

// Outlast repeats a write for about eight seconds, while S3 refuses it for a
// setting that a has just changed. A bucket's settings take a moment to spread.
func (a Access) Outlast(ctx context.Context, write func(context.Context) error) error {
	for pause := 250 * time.Millisecond; ; pause *= 2 {
		err := write(ctx)
		if !a.hasLifted(err) || pause > 4*time.Second {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

func (a Access) hasLifted(refusal error) bool {
	liftsACLs := a.EnableACLs || slices.Contains(a.Unblock, blockPublicACLs)
	return len(a.Unblock) > 0 && isBlockedBy(refusal, blockPublicPolicy) ||
		liftsACLs && (isBlockedBy(refusal, blockPublicACLs) || hasCode(refusal, "AccessControlListNotSupported"))
}

// isBlockedBy matches the setting's name only, as the rest of the wording varies.
func isBlockedBy(err error, setting string) bool {
	refusal, ok := errors.AsType[smithy.APIError](err)
	return ok && strings.Contains(refusal.ErrorMessage(), setting)
}
