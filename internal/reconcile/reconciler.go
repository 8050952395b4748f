// Package reconcile is the pass, and the only place that orders its steps:
//
//	sources -> ledger -> documents -> read-back -> IAM provider -> ConfigMap -> canary
//
// Each step reads what is and works out its changes as data. Plan and Apply run
// the same code, and differ only in whether those changes are carried out.
package reconcile

import (
	"context"
	"crypto/x509"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/issuer"
)

// Options describe one issuer.
type Options struct {
	Issuer  issuer.Issuer
	Sources *Sources

	// Host is nil when someone else hosts the documents. Only then may Ledger be nil, and NoLedger says why.
	Host     Host
	Ledger   store.Blob
	NoLedger error
	Spare    Spare
	// LedgerInSecret returns the ledger that another process keeps for an issuer that is hosted elsewhere.
	LedgerInSecret func(kube.ObjectName) store.Blob

	// Retention is this process's. The issuer's may be longer.
	Retention         ledger.Retention
	IsRetentionChosen bool

	AWS Session
	// IAM is the client for the caller's own account.
	IAM   iam.ProviderAPI
	NoIAM bool
	// Accounts are the further ones of the settings. Assume reaches one that only the ledger names.
	Accounts  []Account
	Assume    func(roleARN string) (Account, error)
	Audiences []string
	// KeepsAudiences is whether Audiences is only a default, which a provider that irsad did not create is not given.
	KeepsAudiences bool
	Thumbprints    config.Thumbprints
	IssuerCAs      []*x509.Certificate

	// ConfigMap is nil if none is wanted.
	ConfigMap *kube.ObjectName

	// Probes is whether a pass looks at the issuer from outside though it could not publish.
	Probes bool
	Canary Canary

	Consent Consent
	// Member is nil outside a fleet.
	Member *Member
}

// Consent is what a person allowed. Each part is spent once its step succeeds,
// so that a daemon does not go on using it for months.
type Consent struct {
	AdoptDocuments, AdoptProvider, AdoptAccounts, AdoptConfigMap bool
	UnlistedKeys                                                 config.UnlistedKeys
	TakeOver, ShortenRetention                                   bool
	// Revive lifts the mark of a destroyed issuer.
	Revive bool
}

// A Reconciler runs passes, one at a time.
type Reconciler struct {
	Options
	proof  ledger.Proof
	memory *memory

	web internet
	// spawn runs the work of one further account beside the others'.
	spawn func(work func())
}

// New returns a Reconciler that has yet to prove which cluster it speaks for.
func New(options Options) *Reconciler {
	return &Reconciler{Options: options, memory: &memory{}, web: liveInternet{}, spawn: func(work func()) { go work() }}
}

// Plan works out what Apply would change, and writes nothing.
func (r *Reconciler) Plan(ctx context.Context) Result {
	scratch := *r // a plan spends no consent and earns no proof
	return scratch.run(ctx, planChange, func(Step) {})
}

// Apply makes one pass, and tells progress of each step as it ends.
func (r *Reconciler) Apply(ctx context.Context, progress func(Step)) Result {
	return r.run(ctx, carryOutChange, progress)
}

func planChange(context.Context, Change) (Status, error) { return Pending, nil }

func carryOutChange(ctx context.Context, change Change) (Status, error) {
	return Changed, change.do(ctx)
}
