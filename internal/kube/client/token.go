package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
)

// shortestToken is the least that Kubernetes grants, in seconds.
const shortestToken = 600

// ErrNoToken means that the cluster is not set up to give irsad a token.
var ErrNoToken = errors.New("irsad gets no token")

// A Minted token is a secret. It must not be logged or printed.
type Minted struct {
	Server string
	Token  string
}

// Mint has each server of the survey sign a short token. That stores nothing in the cluster.
func (s Survey) Mint(ctx context.Context, account ObjectName, audience string) ([]Minted, error) {
	var minted []Minted
	mint := func(ctx context.Context, a Answer) error {
		token, err := a.client.Mint(ctx, account, audience)
		if err == nil {
			minted = append(minted, Minted{Server: s.Name(a), Token: token})
		}
		return err
	}
	for _, replica := range answered(s.Replicas) {
		if err := mint(ctx, replica); err != nil {
			return minted, err
		}
	}
	if len(s.Front) > 1 || len(minted) == 0 {
		for _, sample := range answered(s.Front) {
			if err := mint(closingConnection(ctx), sample); err != nil {
				return minted, err
			}
		}
	}
	return minted, nil
}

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

// Mint has whichever server answers sign a short token.
func (c *Client) Mint(ctx context.Context, account ObjectName, audience string) (string, error) {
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
		return "", fmt.Errorf("%w for the ServiceAccount %s; grant its user \"create\" on serviceaccounts/token, or name another with --canary-service-account", ErrNoToken, account)
	case apierrors.IsNotFound(err):
		return "", fmt.Errorf("%w, as there is no ServiceAccount %s; create it, or name another with --canary-service-account", ErrNoToken, account)
	case err != nil:
		return "", c.explain(err, "create", "serviceaccounts/token")
	case json.Unmarshal(answer, &request) != nil || request.Status.Token == "":
		return "", fmt.Errorf("the API server %s answered a TokenRequest with no token", c.Place().Server)
	}
	return request.Status.Token, nil
}
