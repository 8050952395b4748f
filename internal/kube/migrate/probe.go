package migrate

import (
	"context"
	"fmt"
	"slices"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/source"
	"github.com/irsad/irsad/internal/source/apiserver"
	"github.com/irsad/irsad/internal/token"
	"github.com/irsad/irsad/keys"
)

// strangeIssuer is one that no server accepts.
const strangeIssuer = "https://irsad.invalid/probe"

// A serverState is what one API server signs and accepts, or why it did not say.
type serverState struct {
	Server string
	Err    error
	// Fresh was asked for with no audience, so it has all of --api-audiences.
	Fresh token.Token
	// Accepts are those of the issuers in question that it accepts, the signing one first.
	Accepts []string
	Keys    keys.Set
}

// probeServers asks each server of the survey. A server cannot list its issuers, so it is
// asked about those in guesses, and about every issuer and audience of any server's token.
func probeServers(ctx context.Context, s source.Survey, account kube.ObjectName, guesses []string) []serverState {
	answers := s.Replicas
	if len(answers) == 0 {
		answers = s.Front
	}
	// Behind a load balancer, only one connection's answers are one server's. So
	// a first round learns what to ask, and the second asks it.
	for _, a := range source.Successful(answers) {
		if fresh, _, err := apiserver.ClientOf(a).DefaultToken(client.WithConnectionClose(ctx), account); err == nil {
			guesses = slices.Concat(guesses, []string{fresh.Issuer}, fresh.Audiences)
		}
	}
	states := make([]serverState, len(answers))
	for i, a := range answers {
		states[i] = serverState{Server: a.URL, Err: a.Err, Keys: a.Keys}
		if a.Err == nil {
			states[i].Fresh, states[i].Accepts, states[i].Err = probeServer(ctx, apiserver.ClientOf(a), account, guesses)
		}
	}
	return states
}

// probeServer needs no token of an issuer that nothing signs with yet. A server looks at the
// signature only if it accepts the issuer, so its reason for refusing an unsigned token tells.
func probeServer(ctx context.Context, c *client.Client, account kube.ObjectName, guesses []string) (token.Token, []string, error) {
	fresh, header, err := c.DefaultToken(ctx, account)
	if err != nil {
		return fresh, nil, err
	}
	badSignature, err := c.ReviewUnsignedToken(ctx, header, fresh.Issuer)
	if err != nil {
		return fresh, nil, err
	}
	accepts, asked := []string{fresh.Issuer}, []string{fresh.Issuer}
	for _, guess := range guesses {
		if slices.Contains(asked, guess) {
			continue
		}
		reason, err := c.ReviewUnsignedToken(ctx, header, guess)
		if err != nil {
			return fresh, nil, err
		}
		if asked = append(asked, guess); reason == badSignature {
			accepts = append(accepts, guess)
		}
	}
	badIssuer, err := c.ReviewUnsignedToken(client.WithConnectionClose(ctx), header, strangeIssuer)
	if err == nil && badIssuer == badSignature {
		err = fmt.Errorf("the TokenReviews of %s do not show which issuers it accepts; if that is a proxy, use a kubeconfig that leads to the API server itself", c.Place().Server)
	}
	return fresh, accepts, err
}
