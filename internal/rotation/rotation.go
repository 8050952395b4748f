// Package rotation is `irsad keys rotate`. It takes a cluster to a new signing key with no failed token: irsad publishes the
// next key first, and then tells the user each step for the API servers once the one before is shown to be done.
//
// Start with [Rotate]. steps.go has the pure rule for which step comes next, and evidence.go gathers what that goes by.
package rotation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/irsad/irsad/internal/kube/distro"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/keys"
)

// A Guide says where a rotation stands. It is the JSON of `irsad keys rotate`.
type Guide struct {
	Step    Step     `json:"step"`
	NextID  string   `json:"next_kid"`
	OldIDs  []string `json:"old_kids"`
	JWKSURL string   `json:"jwks_url"`
	// Installer is the one that Instruction is written for. Instruction is set for the steps that change the API servers.
	Installer   distro.Name `json:"distro,omitempty"`
	Instruction string      `json:"instruction,omitempty"`
	// Pending names the servers and files that have yet to take the step.
	Pending []string `json:"pending"`
	// Until and SecondsLeft are set for a wait, by the store's clock.
	Until       time.Time `json:"until,omitzero"`
	SecondsLeft int64     `json:"seconds_left,omitzero"`
	// Dependents are listed from the moment at which every server signs with the next key.
	Dependents []Dependent    `json:"dependents"`
	Warnings   []plan.Warning `json:"warnings"`
	// Changes are those of the last pass. For a Reconciler that previews amendments, they are what a real run would begin with.
	Changes []plan.Change `json:"-"`
}

func newGuide(r *reconcile.Reconciler) Guide {
	return Guide{JWKSURL: r.Issuer().JWKSURL(), OldIDs: []string{}, Pending: []string{}, Dependents: []Dependent{}, Warnings: []plan.Warning{}}
}

func (g *Guide) warnf(id plan.WarningID, format string, args ...any) {
	g.Warnings = append(g.Warnings, plan.Warning{ID: id, Text: fmt.Sprintf(format, args...)})
}

// Options are the settings of one run of the command.
type Options struct {
	// Offered are the keys of --next. If there are none, the rotation that is under way goes on.
	Offered keys.Set
	// CacheWait is how long STS may go on using a JWKS that lacks the next key.
	CacheWait time.Duration
	// Cluster is nil with --no-cluster.
	Cluster Cluster
	// Installer is "" if it is to be recognised from the cluster.
	Installer distro.Name
	// IsInstallerFromSettings is whether Installer comes from the setting, which names only a node's files, and not from the flag.
	IsInstallerFromSettings bool
	// AssumeRolled is the user's assurance that a control-plane node which is down has taken each step, or will not come back.
	AssumeRolled bool
}

// A rotator is one run of the command.
type rotator struct {
	Options
	reconciler  *reconcile.Reconciler
	next        keys.Key
	clusterInfo distro.ClusterInfo
	// isUnderWay is whether the ledger is known to have had this rotation.
	isUnderWay bool
	guide      Guide
}

// Rotate takes the steps that are irsad's, and returns the next one for the user.
func Rotate(ctx context.Context, r *reconcile.Reconciler, options Options) (Guide, error) {
	stored, err := r.RequireLedger(ctx)
	if err != nil {
		return Guide{}, err
	}
	next, err := chooseNext(options.Offered, stored.Known)
	if err != nil {
		return Guide{}, err
	}
	run := &rotator{Options: options, reconciler: r, next: next, isUnderWay: stored.Known.Rotation != nil}
	if run.Cluster != nil {
		run.clusterInfo, _ = run.Cluster.ClusterInfo(ctx) // The sources report a cluster that does not answer.
	}

	// The first pass stages the key, the second records that it is public, and the third reads when the store received that record.
	var amended reconcile.Amended
	for range 3 {
		amended, err = r.Amend(ctx, reconcile.Amendment{Change: run.advance})
		if err != nil {
			return Guide{}, err
		}
		run.isUnderWay = true
		hasWritten := amended.Status(plan.StepLedger) == plan.Changed || amended.Status(plan.StepDocuments) == plan.Changed
		if run.guide.Step == Done || !hasWritten {
			break
		}
	}

	if run.IsInstallerFromSettings {
		run.Installer = run.clusterInfo.Refine(run.Installer)
	}
	guide := run.guide
	guide.addInstruction(run.clusterInfo.Recognise(run.Installer))
	guide.Warnings = append(guide.Warnings, amended.WarningsOf(plan.ForeignKey, plan.UnsafeStore, plan.ServerSilent, plan.RetentionKept)...)
	guide.Changes = amended.Changes()
	if r.PreviewsAmendments {
		return guide, amended.View.Err()
	}
	if guide.Step == Confirm || guide.Step == Done && amended.ReadBack.Status == plan.Failed {
		return guide, cmp.Or(amended.ReadBack.FetchErr, amended.Err(), errors.New("the key is not public yet; run this again"))
	}
	return guide, amended.View.Err()
}

func (g *Guide) addInstruction(installer distro.Recognition) {
	steps := installer.Name.RotationSteps()
	g.Installer = installer.Name
	g.Instruction = map[Step]string{Verify: steps.Verify, Sign: steps.Sign, Remove: steps.Remove}[g.Step]
	if g.Instruction != "" && installer.Doubt != "" {
		g.warnf(plan.InstallerUnknown, "%s", installer.Doubt)
	}
}

// chooseNext picks the key to rotate to. offered may have the old keys beside the new one, as an API server's key file does.
func chooseNext(offered keys.Set, l ledger.Ledger) (keys.Key, error) {
	published, _ := l.Published() // It was checked when it was read.
	unpublished := offered.Without(published)
	switch {
	case l.Rotation != nil && (offered.Len() == 0 || offered.Has(l.Rotation.Next)):
		return l.Rotation.Next, nil
	case offered.Len() == 0:
		return keys.Key{}, errors.New("no rotation is under way; begin one with --next FILE, a public key such as `irsad keys generate` writes")
	case offered.Len() == 1:
		return offered.Keys()[0], nil
	case unpublished.Len() == 1:
		return unpublished.Keys()[0], nil
	}
	return keys.Key{}, fmt.Errorf("--next has several keys (%s), and irsad cannot tell which is the next; "+
		"pass a file with the next key alone", offered)
}

// advance is the amendment. It records the evidence in the ledger, and writes a new guide.
func (run *rotator) advance(ctx context.Context, draft reconcile.Draft) (ledger.Ledger, error) {
	if !draft.IsProven {
		return draft.Ledger, errors.New("a source must show that this is the issuer's cluster before a key is added or dropped")
	}
	if run.isUnderWay && draft.Ledger.Rotation == nil {
		return draft.Ledger, errors.New("someone else has just finished or aborted this rotation; see `irsad keys list`")
	}
	l, err := draft.Ledger.RotateTo(run.next)
	if err != nil {
		return l, err
	}
	draft.Ledger = l
	run.guide = newGuide(run.reconciler)
	run.guide.NextID = l.Rotation.Next.ID()
	run.guide.OldIDs = l.Rotation.Retiring

	evidence := run.gatherEvidence(ctx, draft)
	isOnlyKey := len(l.Rotation.Retiring) == 0 && evidence.Public && len(evidence.Lacking) == 0 && draft.View.Complete
	if isOnlyKey { // This is so when the command is repeated after the rotation has finished.
		run.guide.Step = Done
		return l.FinishRotation(), nil
	}
	waits := Waits{Caches: run.CacheWait, Tokens: time.Duration(draft.Retention)}
	switchedAt := l.Rotation.SigningSince.Time()
	switch {
	case l.RetiresOnlyRevoked():
		waits = Waits{}
		evidence.SigningNext = nil
		run.guide.warnf(plan.RevokedKey, "every old key is revoked, so there is nothing to wait for; take the remaining steps at once")
	case !switchedAt.IsZero() && len(evidence.SigningOther) == 0:
		if err := run.findDependents(ctx, draft); err != nil {
			return l, err
		}
		waits.Tokens = tokenWait(waits.Tokens, run.guide.Dependents, switchedAt)
	}

	l, position := Advance(l, evidence, waits, draft.Now)
	run.guide.describe(position, evidence, draft.Now)
	return l, nil
}

func (g *Guide) describe(position Position, evidence Evidence, now time.Time) {
	g.Step = position.Step
	g.Pending = append(g.Pending, position.Pending...)
	if !position.Until.IsZero() {
		g.Until = position.Until.UTC().Truncate(time.Second)
		g.SecondsLeft = int64(position.Until.Sub(now).Round(time.Second).Seconds())
	}
	if position.TooEarly {
		g.warnf(plan.SignedTooEarly, "%s signs with the next key already, so STS or the other API servers may refuse its tokens; "+
			"put the old signing key back there until this says to switch", strings.Join(evidence.SigningNext, " and "))
	}
}

// Abort ends a rotation. It unpublishes the next key, unless a source has shown that.
func Abort(ctx context.Context, r *reconcile.Reconciler) (Guide, error) {
	if _, err := r.RequireLedger(ctx); err != nil {
		return Guide{}, err
	}
	guide := newGuide(r)
	guide.Step = Aborted
	abort := func(_ context.Context, draft reconcile.Draft) (ledger.Ledger, error) {
		l := draft.Ledger
		if len(l.Staged) > 0 && (!draft.View.Complete || !draft.IsProven) {
			view := draft.View
			failures := errors.Join(view.FileErr, cmp.Or(view.Survey.Err(), view.ClusterErr), view.MissingReplicas, r.Sources.CheckNotEmpty())
			return l, fmt.Errorf("a source that does not answer may have the staged key, so it stays (%w); "+
				"try again, or use `irsad keys revoke`", failures)
		}
		if l.Rotation != nil {
			guide.NextID = l.Rotation.Next.ID()
			guide.OldIDs = l.Rotation.Retiring
		}
		return l.AbortRotation(), nil
	}
	amended, err := r.Amend(ctx, reconcile.Amendment{Change: abort})
	if err != nil {
		return Guide{}, err
	}
	guide.Changes = amended.Changes()
	if slices.ContainsFunc(amended.Ledger.Keys, func(entry ledger.Entry) bool { return entry.Key.ID() == guide.NextID }) {
		guide.warnf(plan.RetainedKey, "the cluster has shown the key %s, so it stays published until no source has shown it for %s; "+
			"`irsad keys revoke` takes it out at once", guide.NextID, time.Duration(amended.Retention))
	}
	return guide, nil
}
