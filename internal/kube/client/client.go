package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/plan"
)

// maxCalls bounds the goroutines that a hung credential plugin can hold.
const maxCalls = 8

// markError tells callers whether a failed call is a conflict, or may succeed later with nothing changed.
func markError(err error) error {
	status, hasAnswered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err):
		return plan.Conflict(err)
	case hasAnswered && (status.ErrStatus.Code >= http.StatusInternalServerError || status.ErrStatus.Code == http.StatusTooManyRequests):
		return plan.Transient(err)
	case !hasAnswered && errors.As(err, new(*url.Error)) && !IsCertificateError(err) && !isPluginFailure(err):
		return plan.Transient(err)
	}
	return err
}

// IsCertificateError reports whether a call failed because the server's certificate did not verify.
func IsCertificateError(err error) bool {
	return errors.As(err, new(*tls.CertificateVerificationError))
}

func isPluginFailure(err error) bool { return strings.Contains(err.Error(), "getting credentials") }

// A Client is safe for concurrent use.
type Client struct {
	options    Options
	connection atomic.Pointer[connection]
	slots      chan struct{}
	serverTime atomic.Int64

	// replicaURL and certificateName are set in the client of a replica.
	replicaURL, certificateName string
}

func newClient(options Options) *Client {
	return &Client{options: options, slots: make(chan struct{}, cmp.Or(options.MaxCalls, maxCalls))}
}

// ForReplica returns a client with the same credentials for one API server at address, whose certificate must be valid for
// certificateName, or for its own host if that is "". A timeout that is not zero replaces that of the Options.
func (c *Client) ForReplica(address, certificateName string, timeout time.Duration) *Client {
	options := c.options
	options.Timeout = cmp.Or(timeout, options.Timeout)
	replica := newClient(options)
	replica.replicaURL = address
	replica.certificateName = certificateName
	return replica
}

// An Object is one of the core API group.
type Object interface {
	runtime.Object
	metav1.Object
}

// Get reads an object, and reports whether it exists.
func (c *Client) Get(ctx context.Context, resource string, name kube.ObjectName, into Object) (bool, error) {
	result, err := call(ctx, c, func(ctx context.Context, client *rest.RESTClient) (rest.Result, error) {
		result := client.Get().NamespaceIfScoped(name.Namespace, name.Namespace != "").Resource(resource).Name(name.Name).Do(ctx)
		return result, result.Error()
	})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	if err == nil {
		err = c.screenDecoding(result.Into(into))
	}
	return err == nil, c.explain(err, "get", resource)
}

// Save creates an object that was never read, and otherwise updates it, unless
// it has changed since.
func (c *Client) Save(ctx context.Context, resource string, object Object) error {
	verb := "create"
	if object.GetResourceVersion() != "" {
		verb = "update"
	}
	_, err := call(ctx, c, func(ctx context.Context, client *rest.RESTClient) (rest.Result, error) {
		request := client.Post()
		if verb == "update" {
			request = client.Put().Name(object.GetName())
		}
		result := request.Namespace(object.GetNamespace()).Resource(resource).Body(object).Do(ctx)
		return result, result.Error()
	})
	if apierrors.IsNotFound(err) && verb == "create" {
		return fmt.Errorf("%w; create the namespace first", err)
	}
	return c.explain(err, verb, resource)
}

// Delete removes an object that was read, unless it has changed since.
func (c *Client) Delete(ctx context.Context, resource string, object Object) error {
	options := &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: new(object.GetResourceVersion())}}
	_, err := call(ctx, c, func(ctx context.Context, client *rest.RESTClient) (rest.Result, error) {
		result := client.Delete().Namespace(object.GetNamespace()).Resource(resource).Name(object.GetName()).Body(options).Do(ctx)
		return result, result.Error()
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return c.explain(err, "delete", resource)
}

func (c *Client) explain(err error, verb, resource string) error {
	_, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; grant irsad's user %q on %s", err, verb, resource)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the API server %s refused the credentials; sign in again, or check IRSAD_TOKEN and the kubeconfig's user", c.Place().Server)
	case answered:
		return fmt.Errorf("the API server %s failed to %s %s: %w", c.Place().Server, verb, resource, err)
	case isPluginFailure(err):
		return fmt.Errorf("the kubeconfig's credential plugin failed: %w", err)
	case c.Place().Server == "":
		return fmt.Errorf("cannot reach the API server yet: %w", err)
	default:
		return fmt.Errorf("cannot reach the API server %s: %w", c.Place().Server, err)
	}
}

// call gives up on do at the timeout, even if do does not: client-go cannot
// interrupt a credential plugin, and the cluster must never hold up key files.
func call[T any](ctx context.Context, c *Client, do func(context.Context, *rest.RESTClient) (T, error)) (T, error) {
	var none T
	current, err := c.connected()
	if err != nil {
		return none, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, c.options.Timeout, fmt.Errorf("%w within %s", kube.ErrNoAnswer, c.options.Timeout))
	defer cancel()

	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	select {
	case c.slots <- struct{}{}:
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
	go func() {
		defer func() { <-c.slots }()
		value, err := do(ctx, current.rest)
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			current.stale.Store(true)
		}
		done <- outcome{value, err}
	}()
	select {
	case result := <-done:
		if result.err == nil || ctx.Err() == nil {
			return result.value, markError(result.err)
		}
	case <-ctx.Done():
	}
	return none, context.Cause(ctx)
}

// ServerTime returns the API server's clock at its latest answer.
func (c *Client) ServerTime() time.Time {
	if unix := c.serverTime.Load(); unix != 0 {
		return time.Unix(unix, 0)
	}
	return time.Now()
}
