// Package plan describes what a command changes as data, so that a dry run and a real run share one code path.
//
// Code that wants to change something builds a [Step] with its [Change] values and hands it to a [Recorder].
// Start there. errors.go has the two kinds of error that callers react to: conflicts and transient failures.
package plan

import "context"

// A StepName identifies a step in results, logs and metrics. Scripts and alerts match on these values.
type StepName string

// The steps. A pass has only those that its settings call for.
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
	// StepLifecycle appears only to say that a bucket's lifecycle rules could not be checked.
	StepLifecycle StepName = "lifecycle"
	// StepVerify is the last step of a teardown.
	StepVerify StepName = "verify"
)

// A Status says how a step ended.
type Status string

// The statuses.
const (
	OK      Status = "ok"
	Changed Status = "changed"
	// Pending takes the place of Changed in a dry run.
	Pending Status = "pending"
	Skipped Status = "skipped"
	Failed  Status = "failed"
	// Waiting appears only in progress output, for a step that is slow or will be tried again.
	Waiting Status = "waiting"
)

// IsDone reports whether the step's resource is now as it should be.
func (s Status) IsDone() bool { return s == OK || s == Changed }

// HasChanges reports whether the step changed something, or would have outside a dry run.
func (s Status) HasChanges() bool { return s == Changed || s == Pending }

// Succeeded reports whether the step's resource is as it should be, or would be outside a dry run.
func (s Status) Succeeded() bool { return s.IsDone() || s == Pending }

// A Step brings one resource up to date.
type Step struct {
	Name   StepName `json:"name"`
	Status Status   `json:"status"`
	// Detail says what the step is about, or why it failed or was skipped.
	Detail  string   `json:"detail"`
	Changes []Change `json:"changes,omitempty"`
	// NeedsPerson marks a failure that retrying is unlikely to fix.
	NeedsPerson bool `json:"needs_person,omitempty"`

	// Err fails the step. If it is set beforehand, none of the changes is made.
	Err error `json:"-"`
	// ContinuesOnError lets the following steps run after a failure, so that it does not hold up the keys.
	ContinuesOnError bool `json:"-"`
	// IsBookkeeping marks changes on which neither AWS nor users depend.
	IsBookkeeping bool `json:"-"`
	// PreparesHost marks a step whose changes must be made before the issuer URL can answer at all.
	PreparesHost bool `json:"-"`
	// ChangesAddress marks a step that changes the issuer's address, so that the following steps must be planned again.
	ChangesAddress bool `json:"-"`
}

// An Action is what a Change does to its resource.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
)

// CreateOrUpdate returns the action that writes a resource.
func CreateOrUpdate(exists bool) Action {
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
	// Details are lines for people. In a pass or a teardown, each starts with "+ ", "- " or "~ ".
	// Those of `irsad role` are plain phrases with no sign.
	Details []string `json:"details,omitempty"`

	// Do makes the write. A dry run never calls it.
	Do func(context.Context) error `json:"-"`
}
