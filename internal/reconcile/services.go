package reconcile

import (
	"context"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/token"
	"github.com/irsad/irsad/issuer"
)

// A pass reaches the world through these interfaces and store.Blob, so that the model test can play the world.

// A Session is irsad's own AWS credentials. *account.Session implements it.
type Session interface {
	// Caller fails with account.ErrOtherAccount if the credentials are not those of the named account.
	Caller(context.Context) (session.Caller, error)
	// Account makes no call if NamesAccount is true.
	Account(context.Context) (session.Account, error)
	NamesAccount() bool
	Region() string
	// Refresh reads the credentials again if they may have been renewed.
	Refresh(context.Context)
	// TryRole exchanges a token at STS, and discards the credentials.
	TryRole(ctx context.Context, roleARN, sessionName, token string) error
}

// An Account is an AWS account that may have a provider.
type Account struct {
	session.Account
	// RoleARN is the role that leads there, or "" for the caller's own account and for a fleet's identity.
	RoleARN string
	// IAM fails if the role cannot be assumed.
	IAM func(context.Context) (iam.ProviderAPI, error)
}

// AccountOf returns the Account behind an assumed role or a fleet's identity.
func AccountOf(other *session.Other) Account {
	cluster := func(ctx context.Context) (iam.ProviderAPI, error) { return other.IAM(ctx) }
	return Account{Account: other.Account, RoleARN: other.RoleARN, IAM: cluster}
}

// apiServers are a cluster as a source of keys and tokens.
type apiServers interface {
	Place() client.Place
	// OwnToken is the ServiceAccount token with which irsad signs in, if it does.
	OwnToken() (token.Token, bool)
	// Survey holds its errors in its answers.
	Survey(context.Context) client.Survey
	// mint has each server of the survey sign a token. It fails with cluster.ErrNoToken if irsad may not have one.
	mint(ctx context.Context, survey client.Survey, account kube.ObjectName, audience string) ([]client.Minted, error)
}

type liveCluster struct{ *client.Client }

func (liveCluster) mint(ctx context.Context, survey client.Survey, account kube.ObjectName, audience string) ([]client.Minted, error) {
	return survey.Mint(ctx, account, audience)
}

// internet is what an anonymous client finds at an issuer's URL. Its errors are those of the package issuer.
type internet interface {
	fetch(context.Context, issuer.Issuer, issuer.Trust) (issuer.Published, error)
	// get verifies nothing.
	get(ctx context.Context, url string) (issuer.Answer, error)
}

type liveInternet struct{}

func (liveInternet) fetch(ctx context.Context, iss issuer.Issuer, trust issuer.Trust) (issuer.Published, error) {
	return iss.Fetch(ctx, trust)
}

func (liveInternet) get(ctx context.Context, url string) (issuer.Answer, error) {
	return issuer.Get(ctx, url)
}
