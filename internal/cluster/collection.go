package cluster

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

const pageSize = "250"

// Unfinished selects the pods that have not ended.
const Unfinished = "status.phase!=Succeeded,status.phase!=Failed"

// A Collection is objects of one kind, which are read into types that have only the fields of interest.
type Collection struct {
	// API is the group's path. It defaults to the core group's.
	API       string
	Resource  string
	Namespace string
	// Fields is a field selector.
	Fields string
}

// In narrows the collection to a namespace.
func (col Collection) In(namespace string) Collection {
	col.Namespace = namespace
	return col
}

// Named narrows the collection to one object, as a role with resourceNames needs it.
func (col Collection) Named(name string) Collection {
	col.Fields = "metadata.name=" + name
	return col
}

func (col Collection) address(request *rest.Request) *rest.Request {
	if col.API != "" {
		request = request.AbsPath(col.API)
	}
	return request.NamespaceIfScoped(col.Namespace, col.Namespace != "").Resource(col.Resource)
}

func (c *Client) raw(ctx context.Context, request func(*rest.RESTClient) *rest.Request) ([]byte, error) {
	return call(ctx, c, func(ctx context.Context, client *rest.RESTClient) ([]byte, error) {
		result := request(client).Do(ctx)
		body, _ := result.Raw() // Error has the server's own words
		return body, result.Error()
	})
}

// Read returns nil if there is no such object.
func Read[T any](ctx context.Context, c *Client, col Collection, name string) (*T, error) {
	body, err := c.raw(ctx, func(client *rest.RESTClient) *rest.Request { return col.address(client.Get()).Name(name) })
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, c.explain(err, "get", col.Resource)
	}
	object := new(T)
	if err := json.Unmarshal(body, object); err != nil {
		return nil, fmt.Errorf("the API server's answer for %s: %w", col.Resource, err)
	}
	return object, nil
}

// List holds one page at a time, and returns the version that the list is of.
func List[T any](ctx context.Context, c *Client, col Collection, each func(*T)) (version string, err error) {
	for next, more := "", true; more; more = next != "" {
		body, err := c.raw(ctx, func(client *rest.RESTClient) *rest.Request {
			return col.address(client.Get()).Param("fieldSelector", col.Fields).Param("limit", pageSize).Param("continue", next)
		})
		if err != nil {
			return "", c.explain(err, "list", col.Resource)
		}
		var page struct {
			Metadata struct{ ResourceVersion, Continue string }
			Items    []T
		}
		if err := json.Unmarshal(body, &page); err != nil {
			return "", fmt.Errorf("the API server's list of %s: %w", col.Resource, err)
		}
		for i := range page.Items {
			each(&page.Items[i])
		}
		version, next = page.Metadata.ResourceVersion, page.Metadata.Continue
	}
	return version, nil
}

// Patch applies a strategic merge patch.
func (c *Client) Patch(ctx context.Context, col Collection, name string, patch []byte) error {
	_, err := c.raw(ctx, func(client *rest.RESTClient) *rest.Request {
		return col.address(client.Patch(types.StrategicMergePatchType)).Name(name).Body(patch)
	})
	return c.explain(err, "patch", col.Resource)
}
