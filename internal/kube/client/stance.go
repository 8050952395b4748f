package client

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/irsad/irsad/internal/token"
	"github.com/irsad/irsad/keys"
)

// strangeIssuer is one that no server accepts.
const strangeIssuer = "https://irsad.invalid/probe"

// A Stance is what one API server signs and accepts, or why it did not say.
type Stance struct {
	Server string
	Err    error
	// Fresh was asked for with no audience, so it has all of --api-audiences.
	Fresh token.Token
	// Accepts are those of the issuers in question that it accepts, the signing one first.
	Accepts []string
	Keys    keys.Set
}

// Stances asks each server of the survey. A server cannot list its issuers, so it is
// asked about those in guesses, and about every issuer and audience of any server's token.
func (s Survey) Stances(ctx context.Context, account ObjectName, guesses []string) []Stance {
	answers := s.Replicas
	if len(answers) == 0 {
		answers = s.Front
	}
	// Behind a load balancer, only one connection's answers are one server's. So
	// a first round learns what to ask, and the second asks it.
	for _, a := range answered(answers) {
		if fresh, _, err := a.client.defaultToken(closingConnection(ctx), account); err == nil {
			guesses = slices.Concat(guesses, []string{fresh.Issuer}, fresh.Audiences)
		}
	}
	stances := make([]Stance, len(answers))
	for i, a := range answers {
		stances[i] = Stance{Server: a.URL, Err: a.Err, Keys: a.Keys}
		if a.Err == nil {
			stances[i].Fresh, stances[i].Accepts, stances[i].Err = a.client.stance(ctx, account, guesses)
		}
	}
	return stances
}

// FreshIssuer is SigningIssuer for a server that has no discovery document too.
func (c *Client) FreshIssuer(ctx context.Context, account ObjectName) (string, error) {
	if signing := c.SigningIssuer(ctx); signing != "" {
		return signing, nil
	}
	fresh, _, err := c.defaultToken(ctx, account)
	return fresh.Issuer, err
}

// stance needs no token of an issuer that nothing signs with yet. A server looks at the
// signature only if it accepts the issuer, so its reason for refusing an unsigned token tells.
func (c *Client) stance(ctx context.Context, account ObjectName, guesses []string) (token.Token, []string, error) {
	fresh, header, err := c.defaultToken(ctx, account)
	if err != nil {
		return fresh, nil, err
	}
	badSignature, err := c.reasonToRefuse(ctx, header, fresh.Issuer)
	if err != nil {
		return fresh, nil, err
	}
	accepts, asked := []string{fresh.Issuer}, []string{fresh.Issuer}
	for _, guess := range guesses {
		if slices.Contains(asked, guess) {
			continue
		}
		reason, err := c.reasonToRefuse(ctx, header, guess)
		if err != nil {
			return fresh, nil, err
		}
		if asked = append(asked, guess); reason == badSignature {
			accepts = append(accepts, guess)
		}
	}
	badIssuer, err := c.reasonToRefuse(closingConnection(ctx), header, strangeIssuer)
	if err == nil && badIssuer == badSignature {
		err = fmt.Errorf("the TokenReviews of %s do not show which issuers it accepts; if that is a proxy, use a kubeconfig that leads to the API server itself", c.Place().Server)
	}
	return fresh, accepts, err
}

// defaultToken also returns the token's encoded header, which is no secret.
func (c *Client) defaultToken(ctx context.Context, account ObjectName) (token.Token, string, error) {
	request := fmt.Appendf(nil, `{"apiVersion":"authentication.k8s.io/v1","kind":"TokenRequest","spec":{"expirationSeconds":%d}}`, shortestToken)
	answer, err := fetch[tokenRequest](ctx, c, func(client *rest.RESTClient) *rest.Request {
		return client.Post().Namespace(account.Namespace).Resource("serviceaccounts").Name(account.Name).SubResource("token").
			SetHeader("Content-Type", "application/json").Body(request)
	})
	if apierrors.IsNotFound(err) {
		return token.Token{}, "", fmt.Errorf("%w, as there is no ServiceAccount %s; create it, or name another with --canary-service-account", ErrNoToken, account)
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

func (c *Client) reasonToRefuse(ctx context.Context, header, issuer string) (string, error) {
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
