// Package awsiam keeps an issuer's IAM OIDC providers, in the caller's own AWS account and in further ones.
//
// Start with [Registrar.Register]. provider.go brings one provider up to date, tags.go and thumbprints.go say what it must
// have, and withdraw.go is the teardown. The calls to IAM are in the package aws/iam.
package awsiam

import (
	"context"
	"strings"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/trust"
	"github.com/irsad/irsad/issuer"
)

// Credentials are irsad's own. A *session.Session implements them.
type Credentials interface {
	session.Credentials
	// Refresh reads the credentials again if they may have been renewed.
	Refresh(context.Context)
}

// A Registrar implements trust.Registrar.
type Registrar struct {
	Credentials Credentials
	// IAM is the client for the caller's own account.
	IAM iam.ProviderAPI
	// ObserveOnly is --no-iam: the provider in the caller's own account is someone else's to keep.
	ObserveOnly bool
	// NeedsProviderARN is whether a ConfigMap must name that provider all the same.
	NeedsProviderARN bool
	// Accounts are the further accounts, from --account-role.
	Accounts []Account
	// Assume returns the account of a role that the ledger names and the settings do not.
	Assume func(roleARN string) (Account, error)
	// Member is nil outside a fleet.
	Member *Member

	// Audiences are those of this process's settings. Unless the user chose them, an adopted provider keeps the audiences that it has.
	Audiences          []string
	AreAudiencesChosen bool
	// Thumbprints are the user's, in place of those that irsad finds. With NoThumbprints, IAM fetches its own.
	Thumbprints   []string
	NoThumbprints bool
	// ClusterName and Documents, which is the bucket and prefix, go into the provider's tags.
	ClusterName, Documents string
	// RemoteApplyFlags are added to the `irsad apply` command that irsad suggests when it cannot reach its own public URL.
	RemoteApplyFlags string

	// Go runs the work for one further account in the background. The default starts a goroutine. Tests set it to control the order.
	Go func(work func())
}

// An Account is an AWS account that may have a provider.
type Account struct {
	session.Account
	// RoleARN is the role that irsad assumes in the account. It is "" for the caller's own account, and for a fleet's identity.
	RoleARN string
	// IAM fails if the role cannot be assumed.
	IAM func(context.Context) (iam.ProviderAPI, error)
}

// AccountOf returns the Account behind an assumed role or a fleet's identity.
func AccountOf(other *session.Other) Account {
	connect := func(ctx context.Context) (iam.ProviderAPI, error) { return other.IAM(ctx) }
	return Account{Account: other.Account, RoleARN: other.RoleARN, IAM: connect}
}

func accountStep(accountID string) plan.StepName { return plan.StepName("account/" + accountID) }

// Steps names the step of each provider that the settings ask for, for trust.Request.Adopt.
func (r *Registrar) Steps() []plan.StepName {
	steps := []plan.StepName{plan.StepProvider}
	for _, account := range r.Accounts {
		steps = append(steps, accountStep(account.ID))
	}
	return steps
}

// Prepare implements trust.Registrar.
func (r *Registrar) Prepare(ctx context.Context) { r.Credentials.Refresh(ctx) }

// WithAccounts implements trust.Registrar. A fleet's identity is recorded only once it is known to work.
func (r *Registrar) WithAccounts(recorder *plan.Recorder, l ledger.Ledger) ledger.Ledger {
	l = l.WithAccountRoles(r.accountRoles())
	if r.Member != nil && r.Member.HasCluster && recorder.Status(plan.StepAWS).IsDone() {
		return l.WithIdentity(r.Member.Identity)
	}
	return l
}

func (r *Registrar) accountRoles() (roles []string) {
	for _, account := range r.Accounts {
		roles = append(roles, account.RoleARN)
	}
	return roles
}

// Identity implements trust.Registrar.
func (r *Registrar) Identity(ctx context.Context, recorder *plan.Recorder, iss issuer.Issuer) trust.Identity {
	if !recorder.Status(plan.StepAWS).IsDone() {
		return trust.Identity{}
	}
	caller, _ := r.Credentials.Caller(ctx) // That step has succeeded, so this returns the cached answer.
	return trust.Identity{Caller: caller.ARN, ProviderARN: caller.ProviderARN(iss.Name())}
}

func (r *Registrar) providerAt(client iam.ProviderAPI, arn string) iam.Provider {
	return iam.Provider{Client: client, ARN: arn, IssuerURL: issuerURLOf(arn), ClusterName: r.ClusterName, Documents: r.Documents}
}

func (r *Registrar) providerIn(ctx context.Context, account Account, iss issuer.Issuer) (iam.Provider, error) {
	client, err := account.IAM(ctx)
	return r.providerAt(client, account.ProviderARN(iss.Name())), err
}

// issuerNameOf returns the issuer of a provider's ARN, without its scheme.
func issuerNameOf(providerARN string) string {
	_, name, _ := strings.Cut(providerARN, "/")
	return name
}

func issuerURLOf(providerARN string) string { return "https://" + issuerNameOf(providerARN) }
