// Package reconcile orders the steps that keep an issuer up to date, and those that take it down. One run of them is a pass:
//
//	key sources -> ledger -> documents -> read-back -> IAM providers -> ConfigMap -> canary
//
// Start with pass.go, which has that order on one screen. This package knows no vendor and no particular host. It reaches
// them through source.Sources, publisher.Publisher, trust.Registrar and store.Blob, and the package setup wires those.
// teardown.go has the order of `irsad destroy`, and amend.go is how a person changes the keys.
package reconcile

import (
	"context"
	"sync/atomic"

	"github.com/irsad/irsad/internal/canary"
	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/readback"
	"github.com/irsad/irsad/internal/source"
	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/internal/trust"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher"
)

// Options are the parts and the settings of one issuer.
type Options struct {
	// Location is the issuer's address as the settings have it. A pass may fill in parts that they leave open.
	Location  publisher.Location
	Sources   source.Sources
	Publisher publisher.Publisher
	Registrar trust.Registrar
	// ConfigMap is nil if none is wanted.
	ConfigMap trust.ConfigMap
	Web       readback.Client

	Storage state.Storage
	// Server is nil in any process but the daemon that serves the documents.
	Server state.KeyServer
	// LedgerInSecret returns the ledger that another process keeps in a Secret, for documents that someone else hosts.
	LedgerInSecret func(kube.ObjectName) store.Blob

	// Retention and Audiences come from this process's settings, and the issuer's values in the ledger may differ.
	// IsRetentionChosen and AreAudiencesChosen are false for a default.
	Retention          ledger.Retention
	IsRetentionChosen  bool
	Audiences          []string
	AreAudiencesChosen bool

	// Probes is whether a pass fetches the issuer URL even if it could not publish. Canary, which may be nil, runs only with Probes.
	Probes bool
	Canary *canary.Canary
	// Inspector may be nil.
	Inspector publisher.Inspector

	Consent Consent
	// Member is nil outside a fleet.
	Member *Member
	// Memory is shared with this process's earlier Reconcilers for the issuer. If it is nil, New starts an empty one.
	Memory *Memory
}

// Consent is what a person has allowed on the command line. A Reconciler drops each part once a pass has used it,
// so that a daemon does not go on adopting or taking over for months.
type Consent struct {
	AdoptDocuments, AdoptConfigMap bool
	// AdoptProviders names the steps whose provider may be adopted.
	AdoptProviders []plan.StepName
	UnlistedKeys   UnlistedKeys
	// TakeOver makes this cluster the issuer's owner, and drops the former owner's keys.
	TakeOver         bool
	ShortenRetention bool
	// Revive undoes a teardown.
	Revive bool
}

// UnlistedKeys says what becomes of adopted keys that no source shows. It is "" until a person has decided.
type UnlistedKeys string

// The choices.
const (
	KeepUnlisted UnlistedKeys = "keep"
	DropUnlisted UnlistedKeys = "drop"
)

// A Member holds what a Reconciler needs in addition when its cluster is one of a fleet.
type Member struct {
	// UID identifies the Cluster API Cluster object, and is "" if that object is gone. `clusterctl move` changes it.
	UID string
	// CheckQuota fails if the Cluster's namespace has used up its quota of issuers.
	// Reserve counts this issuer against that quota, and Release undoes that.
	CheckQuota, Reserve, Release func(context.Context) error
}

// Memory is what a process keeps about an issuer from one pass to the next, across reloads too. The zero value is ready.
type Memory struct {
	State state.Memory

	// location is nil until a pass has found out more than the settings say.
	location atomic.Pointer[publisher.Location]
	// proof says which sources have been shown to belong to the issuer's cluster.
	proof ledger.Proof
	// hasLoadedProof is whether the node's record of an earlier daemon's proof has been read.
	hasLoadedProof bool
	// hasSharedSettings is whether the present settings have been written to the ledger.
	hasSharedSettings bool
	// repairs lists what the latest passes had to repair.
	repairs ledger.Repairs
}

// IsProven reports whether a pass has shown the sources to be the issuer's own cluster. Call it between passes.
func (m *Memory) IsProven() bool { return m.proof.IsProven() }

// A Reconciler runs passes, one at a time.
type Reconciler struct {
	Options
	// Keeper may also be used while a pass runs.
	Keeper *state.Keeper
	// PreviewsAmendments makes Amend a dry run.
	PreviewsAmendments bool
}

// New returns a Reconciler. It makes no call.
func New(options Options) *Reconciler {
	if options.Memory == nil {
		options.Memory = &Memory{}
	}
	r := &Reconciler{Options: options}
	r.Keeper = &state.Keeper{
		Storage: options.Storage, Memory: &options.Memory.State, Issuer: r.Issuer, Provider: options.Registrar, Server: options.Server,
		HoldsKeys: r.mode() != publisher.External, IsServed: r.mode() == publisher.Served,
	}
	return r
}

// ContinueFrom is called after a reload, once previous has stopped. Both have the same Memory.
// A source stays proven only if the new settings name the same source.
func (r *Reconciler) ContinueFrom(previous *Reconciler) {
	r.Memory.hasSharedSettings = false
	r.Memory.proof = r.Memory.proof.AfterReload(r.Sources.HasSameCluster(previous.Sources), r.Sources.HasSameFiles(previous.Sources))
}

// Plan works out what Apply would change. It writes nothing, and uses up no consent.
func (r *Reconciler) Plan(ctx context.Context) Result {
	return r.newPass(plan.NewDryRun()).run(ctx)
}

// Apply makes one pass. progress, which may be nil, is told of each step as it ends.
func (r *Reconciler) Apply(ctx context.Context, progress func(plan.Step)) Result {
	p := r.newPass(plan.NewRecorder(progress))
	defer p.commit()
	return p.run(ctx)
}

// Issuer returns the issuer of the settings, with any part that they leave open filled in, such as a CloudFront domain name.
func (r *Reconciler) Issuer() issuer.Issuer { return r.location().Issuer }

func (r *Reconciler) location() publisher.Location {
	if found := r.Memory.location.Load(); found != nil {
		return *found
	}
	return r.Location
}

// Client returns the client for the issuer URL. It trusts irsad's own CA once a pass has read that.
func (r *Reconciler) Client() readback.Client { return r.Web.Trusting(r.Publisher.Facts().CA) }

func (r *Reconciler) mode() publisher.Mode { return r.Publisher.Facts().Mode }

// memberUID is "" outside a fleet, and for a Cluster that is gone.
func (r *Reconciler) memberUID() string {
	if r.Member == nil {
		return ""
	}
	return r.Member.UID
}
