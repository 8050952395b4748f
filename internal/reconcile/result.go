package reconcile

import (
	"context"
	"errors"
	"slices"
)

// A Result is the outcome of a pass, and the JSON that scripts read.
type Result struct {
	IssuerURL string `json:"issuer_url"`
	JWKSURL   string `json:"jwks_url"`
	// ProviderARN is known once the account is, whether or not the provider exists.
	ProviderARN string   `json:"provider_arn"`
	Thumbprint  string   `json:"thumbprint"`
	Audiences   []string `json:"audiences"`
	// Ready is whether no step failed, and nothing that AWS or users see is left to do.
	Ready  bool   `json:"ready"`
	State  State  `json:"state"`
	Checks Checks `json:"checks"`

	Caller     string          `json:"aws_caller,omitempty"`
	Cluster    *Cluster        `json:"cluster,omitempty"`
	CloudFront *Distribution   `json:"cloudfront,omitempty"`
	Accounts   []AccountStatus `json:"accounts,omitempty"`
	// Settings are the flags that keep an issuer as this pass adopts it.
	Settings []string `json:"settings,omitempty"`
	// ConfigMap is set once it is as it should be.
	ConfigMap string `json:"configmap,omitempty"`
	// CACertificate is that of irsad's own CA, in PEM.
	CACertificate string `json:"ca_certificate,omitempty"`

	Keys     []KeyStatus `json:"keys"`
	Steps    []Step      `json:"steps"`
	Warnings []Warning   `json:"warnings"`
}

// Cluster says which one was asked.
type Cluster struct {
	Context string `json:"context,omitempty"`
	Server  string `json:"server"`
	UID     string `json:"uid,omitempty"`
	// SigningIssuer is the "iss" of new tokens, if the API server tells.
	SigningIssuer string `json:"signing_issuer,omitempty"`
	// Replicas are those that were asked. With none, ReplicasUnchecked says why.
	Replicas          []Replica `json:"replicas,omitempty"`
	ReplicasUnchecked string    `json:"replicas_not_checked,omitempty"`
}

// A Replica is one API server's answer.
type Replica struct {
	URL    string   `json:"url"`
	KeyIDs []string `json:"kids"`
	Error  string   `json:"error,omitempty"`
}

// Checks are those made from outside. One that was not made is "".
type Checks struct {
	// Issuer is whether both documents could be fetched.
	Issuer Verdict `json:"issuer,omitempty"`
	// Token is whether they verify a fresh token of every API server, and Exchange whether STS does.
	Token    Verdict `json:"token,omitempty"`
	Exchange Verdict `json:"exchange,omitempty"`
}

// A Verdict is the outcome of a check.
type Verdict string

// The verdicts.
const (
	Pass Verdict = "pass"
	Fail Verdict = "fail"
	// Unknown is for a server that cannot reach its own public URL.
	Unknown Verdict = "unknown"
)

func verdictOn(err error) Verdict {
	if err != nil {
		return Fail
	}
	return Pass
}

// A StepName is one of the steps below.
type StepName string

// The steps. A pass has those that its settings call for.
const (
	StepAWS         StepName = "aws"
	StepKeys        StepName = "keys"
	StepBucket      StepName = "bucket"
	StepCloudFront  StepName = "cloudfront"
	StepCA          StepName = "ca"
	StepCertificate StepName = "certificate"
	StepLedger      StepName = "ledger"
	StepDocuments   StepName = "documents"
	StepAccess      StepName = "access"
	StepCache       StepName = "cache"
	StepReadBack    StepName = "read-back"
	StepProvider    StepName = "provider"
	StepConfigMap   StepName = "configmap"
	StepCanary      StepName = "canary"
	// StepLifecycle is there only to say that a bucket's lifecycle rules were not checked.
	StepLifecycle StepName = "lifecycle"
	// StepVerify ends a teardown.
	StepVerify StepName = "verify"
)

// A Status is how a step ended.
type Status string

// The ways.
const (
	OK      Status = "ok"
	Changed Status = "changed"
	// Pending is Changed in a plan.
	Pending Status = "pending"
	Skipped Status = "skipped"
	Failed  Status = "failed"
	// Waiting is Failed in the progress of a pass that will be made again.
	Waiting Status = "waiting"
)

// A Step is one part of a pass.
type Step struct {
	Name   StepName `json:"name"`
	Status Status   `json:"status"`
	// Detail says what the step is about, or why it failed or was skipped.
	Detail  string   `json:"detail"`
	Changes []Change `json:"changes,omitempty"`
	// NeedsPerson marks a failure that no retry is likely to mend.
	NeedsPerson bool `json:"needs_person,omitempty"`

	err error
	// isAside marks a step whose failure need not hold up the keys.
	isAside bool
	// mayPass marks a failure that does no harm yet, whatever its cause.
	mayPass bool
	// isBookkeeping marks one whose changes neither AWS nor users depend on.
	isBookkeeping bool
	// relocates marks one whose changes the later steps could not foresee.
	relocates bool
}

// An Action is what a Change does to its resource.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
)

func actionFor(exists bool) Action {
	if exists {
		return Update
	}
	return Create
}

// A Change is a write to one resource.
type Change struct {
	Action   Action `json:"action"`
	Resource string `json:"resource"`
	Name     string `json:"name"`
	// Details each start with "+ ", "- " or "~ ".
	Details []string `json:"details,omitempty"`

	do func(context.Context) error
}

// A WarningID names a kind of Warning.
type WarningID string

// The kinds.
const (
	UnlistedKey           WarningID = "unlisted-key"
	ForeignKey            WarningID = "foreign-key"
	RevokedKey            WarningID = "revoked-key"
	RetainedKey           WarningID = "retained-key"
	LastCall              WarningID = "last-call"
	KeysUnchecked         WarningID = "keys-unchecked"
	OtherIssuer           WarningID = "other-issuer"
	ThumbprintInDoubt     WarningID = "thumbprint"
	OwnURLUnreachable     WarningID = "own-url-unreachable"
	ServingSpare          WarningID = "serving-spare"
	NoSpare               WarningID = "no-spare"
	AccountUnknown        WarningID = "account-unknown"
	UnexplainedKey        WarningID = "unexplained-key"
	StagedKey             WarningID = "staged-key"
	OutdatedJWKS          WarningID = "outdated-jwks"
	LedgerMended          WarningID = "ledger-mended"
	UnsafeStore           WarningID = "unsafe-store"
	ServersDisagree       WarningID = "servers-disagree"
	ServerSilent          WarningID = "server-silent"
	SigningKeyUnpublished WarningID = "signing-key-unpublished"
	LedgerPublic          WarningID = "ledger-public"
	BucketExpires         WarningID = "bucket-expires"
	AudiencesKept         WarningID = "audiences-kept"
	ProviderQuota         WarningID = "provider-quota"
	DocumentsNotKept      WarningID = "documents-not-kept"
	UnusedKeyFile         WarningID = "unused-key-file"
	RetentionKept         WarningID = "retention-kept"
	RepeatedRepair        WarningID = "repeated-repair"
	HostedElsewhere       WarningID = "hosted-elsewhere"
	ProviderUntagged      WarningID = "provider-untagged"
	NoLedger              WarningID = "no-ledger"
)

// The kinds that only a rotation, a revocation or a teardown has.
const (
	SignedTooEarly      WarningID = "signed-too-early"
	ServersUnchecked    WarningID = "servers-unchecked"
	SigningUnchecked    WarningID = "signing-unchecked"
	DependentsUnchecked WarningID = "dependents-unchecked"
	SigningKey          WarningID = "signing-key"
	NoKeyLeft           WarningID = "no-key-left"
	Unconfirmed         WarningID = "unconfirmed"
	RolesUnknown        WarningID = "roles-unknown"
	Unmarked            WarningID = "unmarked"
	DanglingDNS         WarningID = "dangling-dns"
)

// A Warning needs a person's eye, but did not stop the pass.
type Warning struct {
	ID   WarningID `json:"id"`
	Text string    `json:"text"`
}

// Err joins the errors of the failed steps.
func (r Result) Err() error {
	var errs []error
	for _, step := range r.Steps {
		errs = append(errs, step.err)
	}
	return errors.Join(errs...)
}

// Changes returns all changes, in the order in which they are made.
func (r Result) Changes() []Change {
	var changes []Change
	for _, step := range r.Steps {
		changes = append(changes, step.Changes...)
	}
	return changes
}

// Has reports whether any of the named steps ended with status.
func (r Result) Has(status Status, names ...StepName) bool {
	return slices.ContainsFunc(r.Steps, func(s Step) bool { return s.Status == status && slices.Contains(names, s.Name) })
}

// step returns a zero Step if there is none of this name.
func (r Result) step(name StepName) Step {
	if i := slices.IndexFunc(r.Steps, func(s Step) bool { return s.Name == name }); i >= 0 {
		return r.Steps[i]
	}
	return Step{}
}

// Done reports whether a step's resource is now as it should be.
func (r Result) Done(name StepName) bool { return r.Has(OK, name) || r.Has(Changed, name) }

// Warns reports whether there is a warning of one kind.
func (r Result) Warns(id WarningID) bool { return len(r.warningsOf(id)) > 0 }

func (r Result) warningsOf(ids ...WarningID) []Warning {
	return slices.DeleteFunc(slices.Clone(r.Warnings), func(w Warning) bool { return !slices.Contains(ids, w.ID) })
}
