// Package trust has the interfaces through which a pass makes a cloud trust the issuer, and a teardown ends that trust.
//
// Start with [Registrar], which awsiam implements for all AWS accounts. [ConfigMap] tells the cluster's users how to write
// a role, and configmap implements it.
package trust

import (
	"context"
	"errors"
	"fmt"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/readback"
	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher"
)

// ErrServedElsewhere means that this process has another ledger or CA than one that serves the same issuer.
// STS would get different keys from each.
var ErrServedElsewhere = errors.New("servers of one issuer must share one ledger and CA")

// ServedElsewhere returns an ErrServedElsewhere with its evidence and its fix.
func ServedElsewhere(evidence string) error {
	return fmt.Errorf("%s, but %w; pass the --state-dir or --state that it has, and for several nodes "+
		"--state secret://kube-system/irsad-state on each. If its state is lost for good, run `irsad apply --adopt` once",
		evidence, ErrServedElsewhere)
}

// A Registrar keeps an issuer's OIDC providers at one cloud, in any number of accounts.
//
// A method with a plan.Recorder records its own steps, failed ones included. Errors name the cause and the fix,
// and are marked with plan.Conflict or plan.Transient where that applies.
type Registrar interface {
	state.ProviderWitness

	// Prepare comes first in each pass, and picks up credentials that have been renewed.
	Prepare(context.Context)
	// WithAccounts adds to a ledger the roles through which this process reaches its accounts, so that a teardown finds them all.
	WithAccounts(*plan.Recorder, ledger.Ledger) ledger.Ledger
	// Register brings every provider up to date. It adds no trust unless the read-back allows that.
	Register(context.Context, *plan.Recorder, Request) Registration
	// Tag only updates the tags of the provider, so that a revocation outlasts a restore. A failure is a warning.
	Tag(context.Context, *plan.Recorder, Request)
	// Identity says who irsad is, as far as the pass has found that out. It makes no call.
	Identity(context.Context, *plan.Recorder, issuer.Issuer) Identity

	// Providers lists every provider that may exist: one for each URL that the issuer has had, in each account of the settings or the ledger.
	Providers(context.Context, *plan.Recorder, issuer.Issuer, ledger.Ledger) []Provider
	// BeginTeardown fails if the credentials that Withdraw needs do not work.
	BeginTeardown(context.Context, *plan.Recorder) error
	// Withdraw deletes the providers that irsad created, and notes those that stay.
	Withdraw(context.Context, *plan.Recorder, Withdrawal) Withdrawn
}

// A Request is what a pass knows when it comes to the providers.
type Request struct {
	Issuer   issuer.Issuer
	Host     publisher.Facts
	ReadBack readback.Result
	Web      readback.Client
	Records  *state.Records

	// Audiences and Retention are the issuer's, which may differ from this process's settings.
	Audiences []string
	Retention ledger.Retention
	// Thumbprint identifies the CA of the issuer's host. It is "" if that is not known.
	Thumbprint string
	// Adopt names the steps whose provider may be changed although irsad did not create it.
	Adopt []plan.StepName
	// IsContradictedBy is given the tags of the provider in the caller's own account, and reports whether they show the ledger
	// to be old. That provider is then left alone.
	IsContradictedBy func(ledger.ProviderTags) bool
}

// A Registration is the outcome of Register.
type Registration struct {
	// ProviderARN names the provider in the caller's own account. It is known once the account is, whether or not the provider exists.
	ProviderARN string
	// IsTrusted is whether a role may name ProviderARN by now.
	IsTrusted bool
	// Accounts are the accounts other than the caller's own, which --account-role names.
	Accounts []AccountStatus
	// Audiences and Thumbprint repeat the Request's, unless the provider has different values that irsad leaves in place.
	Audiences  []string
	Thumbprint string
	// Settled names the steps whose provider is now as it should be.
	Settled []plan.StepName
}

// An AccountStatus says how a pass left a further account. It is part of the JSON of a pass.
type AccountStatus struct {
	ID          string      `json:"account_id"`
	RoleARN     string      `json:"role_arn"`
	ProviderARN string      `json:"provider_arn"`
	Status      plan.Status `json:"status"`
	Error       string      `json:"error,omitempty"`
}

// An Identity names irsad's AWS caller, and the provider in that caller's account. It is empty until the credentials have been checked.
type Identity struct {
	Caller, ProviderARN string
}

// A Provider is an IAM OIDC provider that may trust the issuer. It need not exist.
type Provider struct {
	// ARN is "" if the account's ID could not be found out.
	ARN string
	// IsFormer is whether the provider is for a URL that the issuer had before it moved.
	IsFormer bool
	// IsOwn is whether the provider is in the caller's own account.
	IsOwn bool
	// IsObservedOnly is whether someone else manages the provider, as with --no-iam.
	IsObservedOnly bool
	// Exists and Roles fail if the account is out of reach.
	Exists func(context.Context) (bool, error)
	Roles  func(context.Context) ([]Role, error)
}

// A Role is an IAM role whose trust policy names a provider.
type Role struct {
	Name string `json:"name"`
	ARN  string `json:"arn"`
}

// A Withdrawal is what a teardown knows when it comes to the providers.
type Withdrawal struct {
	Issuer  issuer.Issuer
	Host    publisher.Facts
	Web     readback.Client
	Records *state.Records
	// ListRoles asks for the roles that trust the providers, which is slow.
	ListRoles bool
	// IsInDeletedBucket is nil unless the teardown is to free the host's name. It then reports whether an issuer URL would be free for anyone.
	IsInDeletedBucket func(issuerURL string) bool
	// Forget applies the edit that removes the deleted providers from the ledger.
	Forget func(context.Context, state.Edit)
}

// Withdrawn is the outcome of Withdraw.
type Withdrawn struct {
	// Remaining are the ARNs of the providers that still trust the host's documents, or could not be checked.
	Remaining []string
	Roles     []Role
}

// A ConfigMap is the object in the cluster that holds ready-made trust policies for the issuer.
type ConfigMap interface {
	// String returns its NAMESPACE/NAME.
	String() string
	// Write records the step "configmap", and returns that step's error.
	Write(context.Context, *plan.Recorder, ConfigMapContent) error
	// Remove takes away what irsad wrote for the issuer, and records that step. A cluster that is out of reach is no failure.
	// If the ConfigMap points to the Secret with a daemon's ledger, markLedger is called with it first.
	Remove(ctx context.Context, recorder *plan.Recorder, issuerURL string, markLedger func(kube.ObjectName))
}

// ConfigMapContent is what a ConfigMap is made from.
type ConfigMapContent struct {
	IssuerURL string
	// ProviderARN is "" while the caller's own account has no provider that a role may name.
	ProviderARN string
	// Accounts are the further accounts whose provider a role may name.
	Accounts  []AccountStatus
	Audiences []string
	// Ledger is where the ledger of an issuer that someone else hosts is kept, so that a teardown with other settings finds it.
	Ledger string

	// Adopt is the consent to change a ConfigMap that irsad did not create.
	Adopt   bool
	Records *state.Records
}
