package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
)

const (
	jwksPath        = "/openid/v1/jwks"
	maxDocumentSize = 1 << 20
)

// SigningKeys returns the keys that the API server verifies tokens with. The set is
// empty, with no error, if the server has no JWKS endpoint: it has none while
// its issuer is not an https URL.
func (c *Client) SigningKeys(ctx context.Context) (keys.Set, error) {
	body, err := c.getRaw(ctx, jwksPath)
	switch {
	case apierrors.IsNotFound(err):
		return keys.Set{}, nil
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), "system:anonymous"):
		return keys.Set{}, fmt.Errorf("irsad has no credentials for the API server %s; set IRSAD_TOKEN, or use a kubeconfig with a user",
			c.Place().Server)
	case apierrors.IsForbidden(err):
		return keys.Set{}, fmt.Errorf("the API server refused to show %s (%w); %s, "+
			"bind irsad's user to the ClusterRole system:service-account-issuer-discovery", jwksPath, err, unlessStarting)
	case err != nil:
		return keys.Set{}, c.explain(err, "get", jwksPath)
	}
	set, err := keys.ParseJWKS(body)
	if err != nil {
		return keys.Set{}, fmt.Errorf("%s%s: %w", c.Place().Server, jwksPath, c.redactDecodeError(err))
	}
	return set, nil
}

// SystemUID returns the UID of the namespace kube-system, which identifies the cluster, or "" if irsad may not read it.
func (c *Client) SystemUID(ctx context.Context) (string, error) {
	var namespace corev1.Namespace
	_, err := c.Get(ctx, "namespaces", kube.ObjectName{Name: metav1.NamespaceSystem}, &namespace)
	if apierrors.IsForbidden(err) {
		return "", nil
	}
	return string(namespace.UID), err
}

// SigningIssuer returns the "iss" of the tokens that the API server issues now, or "" if its discovery document cannot be read.
func (c *Client) SigningIssuer(ctx context.Context) string {
	body, err := c.getRaw(ctx, "/"+issuer.DiscoveryPath)
	if err != nil {
		return ""
	}
	document, err := issuer.ParseDiscovery(body)
	if err != nil {
		return ""
	}
	return c.RedactIssuer(document.Issuer)
}

// GetPath returns the body at any path of the API server. resource names what RBAC must allow, for the error.
func (c *Client) GetPath(ctx context.Context, path, resource string) ([]byte, error) {
	body, err := c.getRaw(ctx, path)
	return body, c.explain(err, "get", resource)
}

func (c *Client) getRaw(ctx context.Context, path string) ([]byte, error) {
	return call(ctx, c, func(ctx context.Context, client *rest.RESTClient) ([]byte, error) {
		stream, err := client.Get().AbsPath(path).Stream(ctx)
		if err != nil {
			return nil, err
		}
		defer stream.Close()
		body, err := io.ReadAll(io.LimitReader(stream, maxDocumentSize+1))
		if len(body) > maxDocumentSize {
			return nil, errors.New("its answer is larger than the limit of 1 MiB")
		}
		return body, err
	})
}
