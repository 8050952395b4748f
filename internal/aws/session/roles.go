package session

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
)

// A throttled call is tried for about two minutes, and one that IAM may refuse for a change that has yet to spread for five seconds.
const (
	throttledAttempts = 20
	laggingAttempts   = 6
	firstPause        = 100 * time.Millisecond
	longestPause      = 10 * time.Second
)

// IAMForRoles returns a client that outlasts throttling, and says so while it does.
// IAM's rate is shared by the whole account, so a long listing must expect it.
func (s *Session) IAMForRoles(say func(string)) *iam.Client {
	return iam.NewFromConfig(s.config, func(o *iam.Options) {
		o.APIOptions = append(o.APIOptions, explainForRoles)
		o.Retryer = retry.NewStandard(func(o *retry.StandardOptions) {
			o.MaxAttempts, o.RateLimiter = throttledAttempts, ratelimit.None
			o.Retryables = append(o.Retryables, retry.RetryableErrorCode{Codes: map[string]struct{}{"ConcurrentModification": {}}})
			o.Backoff = retry.BackoffDelayerFunc(func(attempt int, err error) (time.Duration, error) { return pauseAfter(attempt, err, say) })
		})
	})
}

// pauseAfter gives up early on all but a busy IAM.
func pauseAfter(attempt int, err error, say func(string)) (time.Duration, error) {
	_, isThrottled := retry.DefaultThrottleErrorCodes[ErrorCode(err)]
	isLagging := ErrorCode(err) == "NoSuchEntity" || ErrorCode(err) == "DeleteConflict"
	switch isBusy := isThrottled || ErrorCode(err) == "ConcurrentModification"; {
	case isLagging && attempt < laggingAttempts:
	case !isBusy && attempt >= retry.DefaultMaxAttempts:
		return 0, err
	case isThrottled && attempt%3 == 0:
		say("IAM is throttling; slowing down")
	}
	pause := min(firstPause<<attempt, longestPause)
	return pause/2 + rand.N(pause/2), nil //nolint:gosec // Jitter.
}

// explainForRoles replaces the fixes that hold for providers alone.
func explainForRoles(stack *middleware.Stack) error {
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("ExplainForRoles",
		func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
			out, metadata, err := next.HandleInitialize(ctx, in)
			if refusal, ok := errors.AsType[smithy.APIError](err); ok && !strings.Contains(err.Error(), "credentials") {
				if fix := fixForRole(stack.ID(), refusal); fix != "" {
					err = &explained{text: describeRefusal("iam:"+stack.ID(), refusal) + "; " + fix, cause: err}
				}
			}
			return out, metadata, err
		}), middleware.Before)
}

func fixForRole(operation string, refusal smithy.APIError) string {
	switch code := refusal.ErrorCode(); {
	case code == "AccessDenied" && operation == "CreateRole":
		return "allow the caller iam:CreateRole and iam:TagRole, or pass the --path and --permissions-boundary that its policy demands"
	case code == "AccessDenied" && operation == "GetRole":
		return "allow the caller iam:GetRole. If that is limited to a path, allow role/NAME too, as IAM may check a role that does not exist without its path"
	case code == "EntityAlreadyExists":
		return "it is too new for IAM to have shown it; run the command again"
	case code == "AccessDenied":
		return "allow the caller iam:" + operation
	case code == "LimitExceeded" && strings.Contains(refusal.ErrorMessage(), "ACLSizePerRole"):
		return "the trust policy is full: use a role per cluster, or ask AWS for a higher quota of role trust policy length"
	case code == "LimitExceeded":
		return "remove what is no longer used, or ask AWS for a higher quota"
	case code == "NoSuchEntity" && operation == "AttachRolePolicy":
		return "check the policy's ARN, and run the command again"
	case code == "Throttling":
		return "try again when less else is calling IAM in this account"
	}
	return ""
}
