package client

import (
	"cmp"
	"context"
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
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
)

// maxCalls bounds the goroutines that a hung credential plugin can hold.
const maxCalls = 8

// ErrNoAnswer means that irsad stopped waiting for the API server.
var ErrNoAnswer = errors.New("no answer")

// IsTransient reports whether a call may succeed later with nothing changed.
func IsTransient(err error) bool {
	if status, answered := errors.AsType[*apierrors.StatusError](err); answered {
		return status.ErrStatus.Code >= http.StatusInternalServerError || status.ErrStatus.Code == http.StatusTooManyRequests
	}
	return errors.Is(err, ErrNoAnswer) || errors.Is(err, errUnwritten) || errors.Is(err, ErrNotYet) || errors.As(err, new(*url.Error)) && !isUnverified(err) && !isPluginFailure(err)
}

func isPluginFailure(err error) bool { return strings.Contains(err.Error(), "getting credentials") }

// A Client is safe for concurrent use.
type Client struct {
	options    Options
	connection atomic.Pointer[connection]
	slots      chan struct{}
	serverTime atomic.Int64

	replicas replicaClients
	// replicaURL and certificateName are set in the client of a replica.
	replicaURL, certificateName string
}

func newClient(options Options) *Client {
	return &Client{options: options, slots: make(chan struct{}, cmp.Or(options.MaxCalls, maxCalls))}
}

// An ObjectName addresses a namespaced object.
type ObjectName struct {
	Namespace, Name string
}

// ParseObjectName reads NAMESPACE/NAME.
func ParseObjectName(text string) (ObjectName, error) {
	namespace, name, _ := strings.Cut(text, "/")
	if len(validation.IsDNS1123Label(namespace)) > 0 || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return ObjectName{}, errors.New("must be NAMESPACE/NAME, in lower-case letters, digits and hyphens")
	}
	return ObjectName{namespace, name}, nil
}

func (n ObjectName) String() string { return n.Namespace + "/" + n.Name }

// Meta returns the metadata of a new object of this name.
func (n ObjectName) Meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: n.Namespace, Name: n.Name}
}

// An Object is one of the core API group.
type Object interface {
	runtime.Object
	metav1.Object
}

// Get reads an object, and reports whether it exists.
func (c *Client) Get(ctx context.Context, resource string, name ObjectName, into Object) (bool, error) {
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
	ctx, cancel := context.WithTimeoutCause(ctx, c.options.Timeout, fmt.Errorf("%w within %s", ErrNoAnswer, c.options.Timeout))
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
			return result.value, result.err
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
