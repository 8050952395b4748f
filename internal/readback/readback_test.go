package readback_test

import (
	"context"
	"errors"
	"net/http"
	"testing"

	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/readback"
	"github.com/irsad/irsad/issuer"
)

// failingInternet fails each fetch with err.
type failingInternet struct {
	readback.Internet
	err error
}

func (i failingInternet) Fetch(context.Context, issuer.Issuer, issuer.Trust) (issuer.Published, error) {
	return issuer.Published{}, i.err
}

func TestOnlyAnOutageOfTheHostIsTransient(t *testing.T) {
	for cause, isTransient := range map[error]bool{
		issuer.ErrUnreachable: true,
		&issuer.StatusError{Status: http.StatusServiceUnavailable}: true,
		&issuer.StatusError{Status: http.StatusTooManyRequests}:    true,
		&issuer.StatusError{Status: http.StatusForbidden}:          false,
		&issuer.StatusError{Status: http.StatusFound}:              false,
	} {
		_, err := readback.Client{Internet: failingInternet{err: cause}}.Fetch(t.Context(), issuer.Issuer{})
		if !errors.Is(err, cause) || plan.IsTransient(err) != isTransient {
			t.Errorf("%v: got %v, and IsTransient is %v", cause, err, plan.IsTransient(err))
		}
	}
}

func TestNewTrustNeedsASuccessfulReadBack(t *testing.T) {
	for status, want := range map[plan.Status]bool{plan.OK: true, plan.Pending: true, plan.Failed: false, plan.Skipped: false, "": false} {
		if got := (readback.Result{Status: status}).AllowsNewTrust(); got != want {
			t.Errorf("AllowsNewTrust is %v for the status %q", got, status)
		}
	}
}
