package reconcile

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"slices"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/issuer"
)

// A State says whether anyone has to act.
type State string

// The states.
const (
	StateReady State = "ready"
	// StateRetrying is for what a later pass can mend by itself.
	StateRetrying    State = "retrying"
	StateNeedsPerson State = "needs-person"
)

// IsAlarm reports whether a kind of warning means that the account may be open to a stranger.
func (id WarningID) IsAlarm() bool { return id == ForeignKey || id == UnexplainedKey }

// conclude sets Ready and State.
func (p *pass) conclude() {
	r := &p.result
	// A ledger with only a mark to set changes nothing that anyone sees.
	r.Ready = !slices.ContainsFunc(r.Steps, func(s Step) bool {
		return s.Status == Failed || s.Status == Pending && s.Name != StepLedger && !s.isBookkeeping
	})
	r.State = StateReady
	if !r.Ready {
		r.State = StateRetrying
	}
	for i, step := range r.Steps {
		if step.Status == Failed && !p.mayMendItself(step) {
			r.Steps[i].NeedsPerson = true
		}
	}
	if len(r.ForAPerson()) > 0 {
		r.State = StateNeedsPerson
	}
}

// ForAPerson names the steps and the warnings that no retry will mend.
func (r Result) ForAPerson() (names []string) {
	for _, step := range r.Steps {
		if step.NeedsPerson {
			names = append(names, string(step.Name))
		}
	}
	for _, warning := range r.Warnings {
		if (warning.ID.IsAlarm() || warning.ID == RepeatedRepair) && !slices.Contains(names, string(warning.ID)) {
			names = append(names, string(warning.ID))
		}
	}
	return names
}

// mayMendItself knows the causes that pass. Any other is for a person.
func (p *pass) mayMendItself(step Step) bool {
	switch {
	case step.Name == StepKeys && p.view.err() != nil:
		lasting := func(err error) bool { return !isTransient(err) }
		failures := p.view.survey.Failures()
		return p.view.clash == nil && (p.view.fileErr == nil || errors.Is(p.view.fileErr, fs.ErrNotExist)) &&
			(p.view.clusterErr == nil || isTransient(p.view.clusterErr) && !slices.ContainsFunc(failures, lasting))
	case step.Name == StepCanary && p.result.Warns(SigningKeyUnpublished):
		return !p.result.Warns(RevokedKey) && slices.ContainsFunc(p.result.Keys, func(k KeyStatus) bool { return k.State == Unpublished }) ||
			p.result.Has(Pending, StepDocuments) || p.result.Has(Failed, StepReadBack)
	}
	return step.mayPass || isTransient(step.err)
}

// errBehind is a public JWKS that may only be lagging, as behind a cache.
var errBehind = errors.New("is not the JWKS that irsad wrote")

func isLaterFormat(err error) bool { return errors.Is(err, ledger.ErrLaterFormat) }

func isTransient(err error) bool {
	if refusal, ok := errors.AsType[*issuer.StatusError](err); ok {
		return refusal.Status >= http.StatusInternalServerError || refusal.Status == http.StatusTooManyRequests
	}
	return isConflict(err) || session.IsTransient(err) || !session.IsAWS(err) && client.IsTransient(err) ||
		errors.Is(err, issuer.ErrUnreachable) || errors.Is(err, errBehind) || errors.Is(err, errLedgerGone) ||
		errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
}
