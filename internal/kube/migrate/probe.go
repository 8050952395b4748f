package migrate

import (
	"context"
	"fmt"
	"slices"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/lists"
	"github.com/irsad/irsad/internal/source"
	"github.com/irsad/irsad/internal/source/apiserver"
	"github.com/irsad/irsad/internal/token"
	"github.com/irsad/irsad/keys"
)

// invalidIssuer is an issuer that no API server accepts.
const invalidIssuer = "https://irsad.invalid/probe"

// A serverState is what one API server signs with and what it accepts.
type serverState struct {
	url string
	// err says why the server could not be probed. If it is set, the fields below are not to be used.
	err error
	// token is a token that the server has just signed. It was requested with no audience, so it has all of --api-audiences.
	token token.Token
	// acceptedIssuers lists those of the candidate issuers that the server accepts, starting with the one that it signs with.
	acceptedIssuers []string
	// keys is empty if the server has no JWKS endpoint.
	keys keys.Set
}

// probeServers probes each server of the survey. An API server cannot list the issuers that it accepts,
// so it is asked about each of candidates, and about the issuer and the audiences of every server's token.
func probeServers(ctx context.Context, survey source.Survey, account kube.ObjectName, candidates []string) []serverState {
	answers := survey.Replicas
	if len(answers) == 0 {
		answers = survey.ViaKubeconfig
	}
	// Behind a load balancer, only the answers on one connection are sure to come from one server. All candidates are
	// therefore collected first, so that each server can then be asked about all of them on a single connection.
	candidates = slices.Concat(candidates, issuersInTokens(ctx, answers, account))

	var states []serverState
	for _, answer := range answers {
		state := serverState{url: answer.URL, err: answer.Err, keys: answer.Keys}
		if answer.Err == nil {
			state.token, state.acceptedIssuers, state.err = probeServer(ctx, apiserver.ClientOf(answer), account, candidates)
		}
		states = append(states, state)
	}
	return states
}

// issuersInTokens returns the issuer and the audiences of a token from each server.
// Audiences are candidates too, because --api-audiences defaults to the list of issuers.
func issuersInTokens(ctx context.Context, answers []source.Answer, account kube.ObjectName) (issuers []string) {
	for _, answer := range source.Successful(answers) {
		signed, _, err := apiserver.ClientOf(answer).DefaultToken(client.WithConnectionClose(ctx), account)
		if err != nil {
			continue // probeServer makes the same request, and reports the error.
		}
		issuers = append(issuers, signed.Issuer)
		issuers = append(issuers, signed.Audiences...)
	}
	return issuers
}

// probeServer returns a token from the server, and those of candidates that the server accepts as issuers.
//
// No valid token exists yet for an issuer that no server signs with, so the probe sends TokenReviews of unsigned tokens.
// A server checks the signature only after it has accepted the issuer. It therefore accepts a candidate
// if it refuses that token for the same reason as an unsigned token of its own issuer.
func probeServer(ctx context.Context, server *client.Client, account kube.ObjectName, candidates []string) (token.Token, []string, error) {
	signed, header, err := server.DefaultToken(ctx, account)
	if err != nil {
		return token.Token{}, nil, err
	}
	badSignatureReason, err := server.ReviewUnsignedToken(ctx, header, signed.Issuer)
	if err != nil {
		return token.Token{}, nil, err
	}

	accepted := []string{signed.Issuer}
	for _, candidate := range lists.Without(lists.Union(candidates), signed.Issuer) {
		reason, err := server.ReviewUnsignedToken(ctx, header, candidate)
		if err != nil {
			return token.Token{}, nil, err
		}
		if reason == badSignatureReason {
			accepted = append(accepted, candidate)
		}
	}

	// The last request is a control: the answers above mean nothing unless a wrong issuer gets a different reason.
	// It also closes the connection, so that the next probe may reach another server.
	badIssuerReason, err := server.ReviewUnsignedToken(client.WithConnectionClose(ctx), header, invalidIssuer)
	if err != nil {
		return token.Token{}, nil, err
	}
	if badIssuerReason == badSignatureReason {
		return token.Token{}, nil, fmt.Errorf("the TokenReviews of %s do not show which issuers it accepts; "+
			"if that is a proxy, use a kubeconfig that leads to the API server itself", server.Place().Server)
	}
	return signed, accepted, nil
}
