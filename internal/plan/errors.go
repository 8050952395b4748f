package plan

import (
	"context"
	"errors"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// A markedError says how callers should react to an error. Only the code that talks to a service knows what its errors mean,
// so that code marks them. If an error has several marks, the outermost one counts.
type markedError struct {
	error
	kind errorKind
}

func (e *markedError) Unwrap() error { return e.error }

type errorKind int

const (
	conflict errorKind = iota
	transient
	permanent
)

func mark(err error, kind errorKind) error {
	if err == nil {
		return nil
	}
	return &markedError{error: err, kind: kind}
}

// Conflict marks an error after which the caller must read again and decide again, because another writer came first.
func Conflict(err error) error { return mark(err, conflict) }

// Transient marks an error that may go away with nothing changed, such as an outage. A conflict stays a conflict.
func Transient(err error) error {
	if IsConflict(err) {
		return err
	}
	return mark(err, transient)
}

// Permanent marks an error that needs a person, whatever the errors that it wraps are.
func Permanent(err error) error { return mark(err, permanent) }

// IsConflict reports whether err was marked with [Conflict].
func IsConflict(err error) bool {
	marked, isMarked := errors.AsType[*markedError](err)
	return isMarked && marked.kind == conflict
}

// IsTransient reports whether a later attempt may succeed with nothing changed. An unknown error is not transient.
func IsTransient(err error) bool {
	if marked, isMarked := errors.AsType[*markedError](err); isMarked {
		return marked.kind != permanent
	}
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
}

type stepError struct {
	error
	step StepName
}

func (e *stepError) Unwrap() error { return e.error }

// InStep says under which step [Recorder.Fail] reports err, for code that knows that better than its caller.
func InStep(step StepName, err error) error {
	if err == nil {
		return nil
	}
	return &stepError{error: err, step: step}
}

// RetryConflicts runs attempt again for as long as it ends in a conflict, for about ten seconds.
// attempt must begin with its reads: repeating only the write would send stale data again.
func RetryConflicts(ctx context.Context, attempt func() error) error {
	err := attempt()
	if !IsConflict(err) {
		return err
	}
	// The wide jitter separates writers that have started at the same moment.
	backoff := wait.Backoff{Duration: 25 * time.Millisecond, Factor: 1.22, Jitter: 3, Steps: 19}
	// The last conflict says more than the timeout does.
	_ = wait.ExponentialBackoffWithContext(ctx, backoff, func(context.Context) (bool, error) {
		err = attempt()
		return !IsConflict(err), nil
	})
	return err
}

// A callError is the wrapper in which an SDK names the call that failed.
type callError interface {
	error
	Operation() string
	Unwrap() error
}

// Message returns the text of err for people. It leaves out an SDK's "operation error" preambles,
// because the errors inside them name the call already.
func Message(err error) string { return withoutPreambles(err.Error(), err) }

func withoutPreambles(text string, err error) string {
	switch err := err.(type) { //nolint:errorlint // This walks the whole tree of wrapped errors.
	case callError:
		return withoutPreambles(strings.Replace(text, err.Error(), err.Unwrap().Error(), 1), err.Unwrap())
	case interface{ Unwrap() error }:
		return withoutPreambles(text, err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, joined := range err.Unwrap() {
			text = withoutPreambles(text, joined)
		}
	}
	return text
}
