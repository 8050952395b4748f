package client

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/irsad/irsad/internal/plan"
)

// markError tells callers whether a failed call is a conflict, or may succeed later with nothing changed.
func markError(err error) error {
	status, hasAnswered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err):
		return plan.Conflict(err)
	case hasAnswered && (status.ErrStatus.Code >= http.StatusInternalServerError || status.ErrStatus.Code == http.StatusTooManyRequests):
		return plan.Transient(err)
	case !hasAnswered && errors.As(err, new(*url.Error)) && !IsCertificateError(err):
		return plan.Transient(err)
	}
	return err
}

// IsCertificateError reports whether a call failed because the server's certificate did not verify.
func IsCertificateError(err error) bool {
	return errors.As(err, new(*tls.CertificateVerificationError))
}

// unlessStarting is for a refused path, such as /version, which is a command's first call.
// An API server refuses even its administrator until it has read the RBAC rules.
const unlessStarting = "if the API server has just restarted, try again; otherwise"

// explain adds the fix to the error of a call. verb and resource are what RBAC must allow for that call.
func (c *Client) explain(err error, verb, resource string) error {
	_, hasAnswered := errors.AsType[*apierrors.StatusError](err)
	server := c.Place().Server
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err) && strings.HasPrefix(resource, "/"):
		return fmt.Errorf("%w; %s, grant irsad's user %q on %s", err, unlessStarting, verb, resource)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; grant irsad's user %q on %s", err, verb, resource)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the API server %s refused the credentials; sign in again, or check IRSAD_TOKEN and the kubeconfig's user", server)
	case hasAnswered:
		return fmt.Errorf("the API server %s failed to %s %s: %w", server, verb, resource, err)
	case errors.Is(err, errPlugin):
		return err
	case server == "":
		return fmt.Errorf("cannot reach the API server yet: %w", err)
	default:
		return fmt.Errorf("cannot reach the API server %s: %w", server, err)
	}
}

// quotedCredentials matches the end of a client-go error that quotes all of a kubeconfig's users.
var quotedCredentials = regexp.MustCompile(`(?s)( in list: | in '|, key: |invalid map key: ).*`)

func redactCredentials(err error) error {
	if text := err.Error(); quotedCredentials.MatchString(text) {
		return errors.New(quotedCredentials.ReplaceAllString(text, ""))
	}
	return err
}
