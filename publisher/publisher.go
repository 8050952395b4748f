// Package publisher is the seam between a pass and the place that hosts an issuer's two documents.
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
	// Facts makes no call.
	Facts() Facts
	// Locate fills in the parts of the issuer's address that the settings leave open. It changes nothing.
	Locate(context.Context, Clues) (Location, error)
	// Read looks at what is hosted now, before the ledger is read. It changes nothing and serves nothing.
	// Documents that are missing or unreadable are no error. An error names its step with plan.InStep.
	Read(context.Context, *plan.Recorder, Location) (Site, error)

	// BeginTeardown refuses options that this host cannot honour, before anything is read.
	BeginTeardown(context.Context, *plan.Recorder, TeardownOptions) error
	// CheckRemovable fails unless the place itself may be deleted. It is called only with TeardownOptions.DeleteBucket.
	CheckRemovable(context.Context, Location) error
	// HasAddress reports whether an issuer URL leads to this place, so that deleting the place would free that URL for anyone.
	HasAddress(issuerURL string) bool
	// Dismantle takes away what made the documents readable, once they are empty. It records its steps, failed ones included,
	// and notes what stays. It returns an error if a step failed.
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
	// Stored documents are written by a pass, apart from the ledger.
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
	// UsesOwnCA is whether the host's certificate comes from irsad's own CA. CA is nil until that has been read or made.
	UsesOwnCA bool
	CA        *x509.Certificate
}

// A Location is an issuer's address.
type Location struct {
	Issuer issuer.Issuer
	// IsUnnamed is set while the host has yet to assign the issuer's host name. Issuer then has a placeholder.
	IsUnnamed bool
}

// Clues are what a Publisher may go by in Locate.
type Clues struct {
	// Configured is the Location of the settings.
	Configured Location
	// Ledger is the stored or the remembered one. It is zero if there is neither.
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
	// Resume is told of the recovered ledger before the sources are asked, as they may be slow and a server must answer meanwhile.
	Resume(context.Context, ledger.Ledger, ledger.ProviderTags)
	// Plan returns the steps that publish a decision. It writes nothing itself, and puts each error in the step that it fails.
	// A write of a document must be conditional on what Read saw, and fail with a conflict otherwise.
	Plan(context.Context, *plan.Recorder, Decision) Publication
	// PlanEmptying returns the steps that leave a destroyed issuer with no key.
	PlanEmptying(destroyed ledger.Ledger) []plan.Step

	// Settle comes after the steps of Plan, and purges caches or waits for a deployment. With force, it purges though nothing
	// was written. It records a failed purge as a step. It returns an error only if fetching the documents would do harm.
	Settle(ctx context.Context, recorder *plan.Recorder, l ledger.Ledger, force bool) error
	// Patience says for how long to fetch again after a read-back has failed with err. It may purge a cache first.
	Patience(ctx context.Context, recorder *plan.Recorder, l ledger.Ledger, err error) time.Duration
	// Advice returns this host's fix for a read-back that failed with err, or "". readback.Advice has the general ones.
	Advice(recorder *plan.Recorder, l ledger.Ledger, err error) string
	// Describe returns what the result of a pass says about the host.
	Describe(l ledger.Ledger, audiences []string) Description
}

// A Verifier is a Site whose Mode is External. The ledger has no keys for it, so it compares the public ones with the sources'.
type Verifier interface {
	// Verify fails if the documents lack one of the cluster's keys.
	Verify(recorder *plan.Recorder, public issuer.Published, clusterKeys keys.Set) error
}

// A Decision is what a pass has decided to publish.
type Decision struct {
	// Stored is the ledger in the store, or zero. Known adds what the process remembers. Next is the one about to be written.
	Stored, Known, Next ledger.Ledger
	// Keys are those that Next publishes.
	Keys keys.Set
	// IsFirst is whether no ledger speaks for what is hosted.
	IsFirst bool
	// IsProven is whether the sources have been shown to be the issuer's cluster.
	IsProven bool
	// IsAmendment is whether only the keys are to change, and nothing is to be set up or repaired.
	IsAmendment bool
	// Adopt is the consent to take over what is there.
	Adopt        bool
	ProviderTags ledger.ProviderTags

	Records *state.Records
	Web     readback.Client
}

// NewPublication returns one with no steps, which leaves the host's part of the ledger as it is.
func (d Decision) NewPublication() Publication {
	return Publication{Hosting: d.Next.Hosting, CA: d.Next.CA}
}

// A Publication is a host's plan.
type Publication struct {
	// Before come before the ledger is written, and After follow it. The JWKS is always written After.
	Before, After []plan.Step
	// Hosting and CA go into that ledger.
	Hosting ledger.Hosting
	CA      ledger.CA
}

// A Description is the host's part of the JSON of a pass.
type Description struct {
	// Distribution is nil unless irsad keeps one in front of the documents.
	Distribution *Distribution
	// Settings are the flags that describe the issuer as it is now, for a user who has just adopted it.
	Settings []string
}

// A Distribution is a CDN in front of the documents.
type Distribution struct {
	ID         string `json:"id"`
	DomainName string `json:"domain_name"`
	// DNSRecord is the one that a domain of the user's own needs.
	DNSRecord string `json:"dns_record,omitempty"`
}

// TeardownOptions go beyond what a teardown does by default.
type TeardownOptions struct {
	// Force takes the keys away although a provider may remain.
	Force bool
	// DeleteBucket also deletes the place itself, which frees its name for anyone.
	DeleteBucket bool
}

// A Teardown is what Dismantle goes by.
type Teardown struct {
	TeardownOptions
	Location Location
	// Ledger is zero if there is none. No document then counts as irsad's.
	Ledger ledger.Ledger
	// CheckNameMayBeFreed must succeed right before the place is deleted.
	CheckNameMayBeFreed func(context.Context) error
}
