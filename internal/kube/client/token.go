package client

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/token"
)

// shortestToken is the least that Kubernetes grants, in seconds.
const shortestToken = 600

type tokenRequest struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       struct {
		Audiences         []string `json:"audiences"`
		ExpirationSeconds int      `json:"expirationSeconds"`
	} `json:"spec"`
	Status struct {
		Token string `json:"token"`
	} `json:"status,omitzero"`
}

// RequestToken has whichever server answers sign a short token.
func (c *Client) RequestToken(ctx context.Context, account kube.ObjectName, audience string) (string, error) {
	request := tokenRequest{APIVersion: "authentication.k8s.io/v1", Kind: "TokenRequest"}
	request.Spec.Audiences, request.Spec.ExpirationSeconds = []string{audience}, shortestToken
	body, err := json.Marshal(request)
	if err != nil {
		return "", err
	}
	answer, err := call(ctx, c, func(ctx context.Context, client *rest.RESTClient) ([]byte, error) {
		return client.Post().Namespace(account.Namespace).Resource("serviceaccounts").Name(account.Name).SubResource("token").
			SetHeader("Content-Type", "application/json").Body(body).Do(ctx).Raw()
	})
	switch {
	case apierrors.IsForbidden(err):
		return "", fmt.Errorf("%w for the ServiceAccount %s; grant its user \"create\" on serviceaccounts/token, or name another with --canary-service-account", kube.ErrNoToken, account)
	case apierrors.IsNotFound(err):
		return "", fmt.Errorf("%w, as there is no ServiceAccount %s; create it, or name another with --canary-service-account", kube.ErrNoToken, account)
	case err != nil:
		return "", c.explain(err, "create", "serviceaccounts/token")
	case json.Unmarshal(answer, &request) != nil || request.Status.Token == "":
		return "", fmt.Errorf("the API server %s answered a TokenRequest with no token", c.Place().Server)
	}
	return request.Status.Token, nil
}

// FreshIssuer is SigningIssuer for a server that has no discovery document too.
func (c *Client) FreshIssuer(ctx context.Context, account kube.ObjectName) (string, error) {
	if signing := c.SigningIssuer(ctx); signing != "" {
		return signing, nil
	}
	fresh, _, err := c.DefaultToken(ctx, account)
	return fresh.Issuer, err
}

// DefaultToken also returns the token's encoded header, which is no secret.
func (c *Client) DefaultToken(ctx context.Context, account kube.ObjectName) (token.Token, string, error) {
	request := fmt.Appendf(nil, `{"apiVersion":"authentication.k8s.io/v1","kind":"TokenRequest","spec":{"expirationSeconds":%d}}`, shortestToken)
	answer, err := fetch[tokenRequest](ctx, c, func(client *rest.RESTClient) *rest.Request {
		return client.Post().Namespace(account.Namespace).Resource("serviceaccounts").Name(account.Name).SubResource("token").
			SetHeader("Content-Type", "application/json").Body(request)
	})
	if apierrors.IsNotFound(err) {
		return token.Token{}, "", fmt.Errorf("%w, as there is no ServiceAccount %s; create it, or name another with --canary-service-account", kube.ErrNoToken, account)
	}
	if err != nil {
		return token.Token{}, "", c.explain(err, "create", "serviceaccounts/token")
	}
	text := answer.Status.Token
	fresh, err := token.Parse(text)
	if err != nil {
		return fresh, "", fmt.Errorf("the token from %s %w", c.Place().Server, err)
	}
	header, _, _ := strings.Cut(text, ".")
	return fresh, header, nil
}

// ReviewUnsignedToken returns the reason for which the API server rejects a token that has header, names issuer and has no valid signature.
func (c *Client) ReviewUnsignedToken(ctx context.Context, header, issuer string) (string, error) {
	claims, err := json.Marshal(struct {
		Issuer string `json:"iss"`
	}{issuer})
	if err != nil {
		return "", err
	}
	unsigned := header + "." + base64.RawURLEncoding.EncodeToString(claims) + ".AAAA"
	review := fmt.Appendf(nil, `{"apiVersion":"authentication.k8s.io/v1","kind":"TokenReview","spec":{"token":%q}}`, unsigned)
	type verdict struct {
		Status struct {
			Error string `json:"error"`
		} `json:"status"`
	}
	answer, err := fetch[verdict](ctx, c, func(client *rest.RESTClient) *rest.Request {
		return client.Post().AbsPath("/apis/authentication.k8s.io/v1/tokenreviews").SetHeader("Content-Type", "application/json").Body(review)
	})
	if err != nil {
		return "", c.explain(err, "create", "tokenreviews")
	}
	return answer.Status.Error, nil
}
