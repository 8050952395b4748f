// Package publisher is the interface between a pass (one run of apply) and the host of an issuer's two documents:
// the OIDC discovery document and the JWKS.
//
// Each folder below holds the whole of one way to host: s3 for a bucket, https for irsad's own server, folder for a web
// server's root, and external for documents that someone else publishes. Start with [Publisher] and [Site]; folder is the
// shortest implementation, and publishertest has the tests that every one must pass.
package publisher

import (
	"context"
	"crypto/x509"
	"time"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/readback"
	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
)

// SettleTime is how long a write may take to show at the issuer URL. A bucket's settings are
// eventually consistent, and a daemon takes a moment to follow the ledger.
const SettleTime = 8 * time.Second

// A Publisher is one way to host one issuer. Embed [Defaults] for the methods that a host has no use for.
//
// Its errors name the cause and the fix, and are marked with plan.Conflict or plan.Transient where that applies.
type Publisher interface {
	// Facts describes the host. It does no I/O.
	Facts() Facts
	// Locate fills in the parts of the issuer's address that the settings leave open. It changes nothing.
	Locate(context.Context, Hints) (Location, error)
	// Read looks at what is hosted now, before the ledger is read. It changes nothing and serves nothing.
	// Documents that are missing or unreadable are no error. An error names its step with plan.InStep.
	Read(context.Context, *plan.Recorder, Location) (Site, error)

	// BeginTeardown refuses options that this host cannot honour, before anything is read.
	BeginTeardown(context.Context, *plan.Recorder, TeardownOptions) error
	// CheckRemovable fails unless the bucket itself may be deleted. It changes nothing, and is called only with TeardownOptions.DeleteBucket.
	CheckRemovable(context.Context, Location) error
	// HasAddress reports whether an issuer URL leads to this bucket, so that deleting the bucket would free that URL for anyone.
	HasAddress(issuerURL string) bool
	// Dismantle removes what made the documents readable, once the JWKS is empty. It records its steps, failed ones included,
	// and notes what stays with Recorder.Keepf. It returns an error if a step failed.
	Dismantle(context.Context, *plan.Recorder, Teardown) error
}

// A Server is a Publisher whose Mode is Served.
type Server interface {
	Publisher
	// IsListening reports whether this process answers requests, or another one on this machine seems to.
	IsListening(context.Context) bool
	// SaveSpare keeps on this node's disk what the server needs to start while the ledger's store is down.
	SaveSpare(context.Context, ledger.Ledger) error
}

// An Inspector warns of settings that irsad does not manage, and that endanger the documents or the ledger.
type Inspector interface {
	// Inspect comes last in a pass, and fails no step. l is the latest ledger that the process knows, or zero.
	Inspect(ctx context.Context, recorder *plan.Recorder, iss issuer.Issuer, l ledger.Ledger)
}

// A Mode says who makes the documents, and when.
type Mode int

// The modes.
const (
	// Stored documents are written by a pass, separately from the ledger.
	Stored Mode = iota
	// Served documents are made from the ledger, by irsad's own server.
	Served
	// External documents are someone else's. A pass only checks them, and the ledger has no keys.
	External
)

// Facts are what the other steps need to know about the host.
type Facts struct {
	Place ledger.Place
	Mode  Mode
	// UsesOwnCA is whether the host's certificate comes from irsad's own CA.
	UsesOwnCA bool
	// CA is the certificate of irsad's own CA. It is nil until that CA has been read or created.
	CA *x509.Certificate
}

// A Location is an issuer's address.
type Location struct {
	Issuer issuer.Issuer
	// IsUnnamed is set while CloudFront has yet to assign the issuer's host name. Issuer then has a placeholder.
	IsUnnamed bool
}

// Hints are the inputs from which Locate works out the issuer's address.
type Hints struct {
	// Configured is the address that the settings give.
	Configured Location
	// Ledger is the stored ledger, or else the one that the process remembers. It is zero if there is neither.
	Ledger ledger.Ledger
	// Site is nil if the host has not been read.
	Site Site
	// Adopt and Revive are the consent to take over existing documents, and to undo a teardown.
	Adopt, Revive bool
}

// A Site is a host as one Read found it. Embed [SiteDefaults] for the methods that a host has no use for.
type Site interface {
	// Hosted returns the JWKS, and anything else that shows that there has been a ledger.
	Hosted() state.HostedKeys
	// CheckUnclaimed reads again, and fails with a conflict if a JWKS has appeared since. It comes before a first ledger is written.
	CheckUnclaimed(context.Context) error
	// Resume lets a server load the CA that the recovered ledger names.
	// It comes before the key sources are asked, because they may be slow and the server must answer meanwhile.
	Resume(context.Context, ledger.Ledger, ledger.ProviderTags)
	// Plan returns the steps that publish a decision. It writes nothing itself, and puts each error in the step that it fails.
	// A write of a document must be conditional on what Read saw, and fail with a conflict otherwise.
	Plan(context.Context, *plan.Recorder, Decision) Publication
	// PlanEmptying returns the steps that leave a destroyed issuer with no key.
	PlanEmptying(destroyed ledger.Ledger) []plan.Step

	// Settle comes after the steps of Plan, and purges caches or waits for a deployment. With force, it purges even if
	// nothing was written. It records a failed purge as a step. It returns an error only if fetching the documents would do harm.
	Settle(ctx context.Context, recorder *plan.Recorder, l ledger.Ledger, force bool) error
	// ReadBackTimeout returns how long to keep retrying a read-back that has failed with err. It may purge a cache first.
	ReadBackTimeout(ctx context.Context, recorder *plan.Recorder, l ledger.Ledger, err error) time.Duration
	// Advice returns this host's fix for a read-back that failed with err, or "". readback.Advice has the fixes for any host.
	Advice(recorder *plan.Recorder, l ledger.Ledger, err error) string
	// Describe returns what the result of a pass says about the host.
	Describe(l ledger.Ledger, audiences []string) Description
}

// A Verifier is a Site whose Mode is External. Its ledger has no keys, so the public keys are compared with the cluster's.
type Verifier interface {
	// Verify fails if the documents lack one of the cluster's keys.
	Verify(recorder *plan.Recorder, public issuer.Published, clusterKeys keys.Set) error
}

// A Decision is what a pass has decided to publish.
type Decision struct {
	// Stored is the ledger in the store, or zero. Known adds what the process remembers. Next is the one about to be written.
	Stored, Known, Next ledger.Ledger
	// Keys are the keys that Next publishes.
	Keys keys.Set
	// IsFirst is whether there is no ledger for this issuer URL yet, so that any hosted documents may be someone else's.
	IsFirst bool
	// IsProven is whether the key sources have been shown to belong to the cluster that owns the issuer.
	IsProven bool
	// IsAmendment is whether only the keys are to change, as in a revocation. Nothing is then set up or repaired.
	IsAmendment bool
	// Adopt is the consent to take over existing documents, or to replace a lost CA.
	Adopt bool
	// ProviderTags are irsad's tags on the IAM OIDC provider. They name the CA that the provider trusts.
	ProviderTags ledger.ProviderTags

	// Records lets a step record in the ledger what it has created, and check that no teardown has begun.
	Records *state.Records
	// Web fetches the documents anonymously, to find out how adopted documents are served.
	Web readback.Client
}

// NewPublication returns a Publication with no steps, which leaves the host's part of the ledger as it is.
func (d Decision) NewPublication() Publication {
	return Publication{Hosting: d.Next.Hosting, CA: d.Next.CA}
}

// A Publication is a host's plan.
type Publication struct {
	// The steps in Before run before the ledger is written, and those in After follow it. The write of the JWKS must be in After.
	Before, After []plan.Step
	// Hosting and CA are saved in the ledger by that write.
	Hosting ledger.Hosting
	CA      ledger.CA
}

// A Description is the host's part of the JSON of a pass.
type Description struct {
	// Distribution is nil unless irsad manages a CDN in front of the documents.
	Distribution *Distribution
	// Settings are the flags that describe the issuer as it is now, for a user who has just adopted it.
	Settings []string
}

// A Distribution is a CDN in front of the documents.
type Distribution struct {
	ID         string `json:"id"`
	DomainName string `json:"domain_name"`
	// DNSRecord is the record that the user must add for a custom domain.
	DNSRecord string `json:"dns_record,omitempty"`
}

// TeardownOptions go beyond what a teardown does by default.
type TeardownOptions struct {
	// Force empties the JWKS even if an IAM provider may still trust the issuer.
	Force bool
	// DeleteBucket also deletes the bucket itself, which frees its name for anyone.
	DeleteBucket bool
}

// A Teardown holds the inputs of Dismantle.
type Teardown struct {
	TeardownOptions
	Location Location
	// Ledger is zero if there is none. No document then counts as irsad's.
	Ledger ledger.Ledger
	// CheckNameMayBeFreed must succeed right before the bucket is deleted.
	CheckNameMayBeFreed func(context.Context) error
}
