package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/token"
)

// InertAudience is an audience that no service accepts, so a token for it only shows which key signed it.
const InertAudience = "irsad.dev/canary"

// A RawToken is a token as a server issued it.
type RawToken struct {
	Server string
	// Secret must not be logged or printed.
	Secret string
}

// RequestTokens has each server of the survey sign a short-lived token. That stores nothing in the cluster.
func (s Survey) RequestTokens(ctx context.Context, account kube.ObjectName, audience string) ([]RawToken, error) {
	servers := Successful(s.Replicas)
	// Several samples of the kubeconfig's address mean that some replicas can only be reached through it.
	if len(s.ViaKubeconfig) > 1 || len(servers) == 0 {
		servers = append(servers, Successful(s.ViaKubeconfig)...)
	}
	var tokens []RawToken
	for _, answer := range servers {
		secret, err := answer.Server.RequestToken(ctx, account, audience)
		if err != nil {
			return tokens, err
		}
		tokens = append(tokens, RawToken{Server: s.ServerName(answer), Secret: secret})
	}
	return tokens, nil
}

// A FreshToken is a token that an API server has signed just now.
type FreshToken struct {
	token.Token
	RawToken
}

// HasSameSigner reports whether both tokens name the same key and the same issuer.
func (t FreshToken) HasSameSigner(other FreshToken) bool {
	return t.KeyID == other.KeyID && t.Issuer == other.Issuer
}

// FreshTokens has every API server that answered in view sign a token, and leaves out repeats.
// It returns the tokens that it got along with an error. That wraps kube.ErrNoToken if irsad may not have any.
func (s Sources) FreshTokens(ctx context.Context, view View, audience string) ([]FreshToken, error) {
	account, err := s.tokenAccount(audience)
	if err != nil {
		return nil, err
	}
	issued, err := view.Survey.RequestTokens(ctx, account, audience)
	if err == nil && len(issued) == 0 {
		err = view.ClusterErr
	}
	var tokens []FreshToken
	for _, raw := range issued {
		parsed, parseErr := token.Parse(raw.Secret)
		if parseErr != nil {
			return nil, fmt.Errorf("the token from %s %w", raw.Server, parseErr)
		}
		fresh := FreshToken{Token: parsed, RawToken: raw}
		if !slices.ContainsFunc(tokens, func(t FreshToken) bool { return t.Server == fresh.Server && t.HasSameSigner(fresh) }) {
			tokens = append(tokens, fresh)
		}
	}
	return tokens, err
}

// tokenAccount chooses the ServiceAccount. It falls back on default/default only for InertAudience, where a token grants no access.
func (s Sources) tokenAccount(audience string) (kube.ObjectName, error) {
	if s.Cluster == nil {
		return kube.ObjectName{}, fmt.Errorf("%w with --no-cluster", kube.ErrNoToken)
	}
	account := cmp.Or(s.TokenAccount, s.Cluster.Connection().ServiceAccount)
	switch {
	case account.Name != "":
		return account, nil
	case strings.HasPrefix(audience, InertAudience):
		return kube.ObjectName{Namespace: "default", Name: "default"}, nil
	}
	return account, fmt.Errorf("%w for --canary-role-arn, as it does not run as a ServiceAccount; "+
		"name one with --canary-service-account", kube.ErrNoToken)
}
