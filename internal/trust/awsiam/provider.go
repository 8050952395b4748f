package awsiam

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/lists"
	"github.com/irsad/irsad/internal/owner"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/shell"
	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/internal/trust"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher"
)

// A registration brings the provider in one account up to date.
type registration struct {
	trust.Request
	registrar *Registrar
	recorder  *plan.Recorder
	step      plan.StepName
	provider  iam.Provider
	// roleARN leads to a further account. It is "" for the caller's own.
	roleARN  string
	mayAdopt bool
	// isSettled is set once the provider is as it should be.
	isSettled bool
}

func (g *registration) isOwnAccount() bool { return g.roleARN == "" }

func (g *registration) hostsDocuments() bool { return g.Host.Mode != publisher.External }

// run reads the provider in any case, but adds no trust unless the documents have been read back.
func (g *registration) run(ctx context.Context) {
	want, err := g.want()
	if err != nil {
		g.recorder.Record(g.failure(err))
		return
	}
	var current iam.State
	isContradicted := false
	err = g.recorder.Attempt(ctx, func() (err error) {
		current, err = g.provider.Read(ctx)
		if err != nil {
			return g.recorder.Do(ctx, g.failure(err))
		}
		// Only the caller's own provider is a witness. A further account's administrator has no say.
		isContradicted = g.isOwnAccount() && g.IsContradictedBy(tagsOf(current))
		if isContradicted {
			return nil
		}
		return g.update(ctx, current, want)
	})
	if isContradicted {
		return
	}

	// For documents that someone else hosts, only the read-back shows that the issuer is this cluster's.
	if current.Exists && (g.hostsDocuments() || g.ReadBack.Status != plan.Failed) {
		g.recordProvider(ctx)
	}
	if err != nil {
		return
	}
	if !current.Exists {
		g.warnOfQuota(ctx)
	}
	g.isSettled = g.recorder.Status(g.step).IsDone()
	if g.isSettled {
		g.ageThumbprints(ctx, want, current)
	}
}

func (g *registration) failure(err error) plan.Step {
	return plan.Step{Name: g.step, Err: fmt.Errorf("%s: %w", g.provider.ARN, err)}
}

func (g *registration) want() (iam.Want, error) {
	want := iam.Want{Audiences: g.Audiences, Own: g.Records.Ledger.ThumbprintsOn(g.provider.ARN), Adopt: g.mayAdopt}
	if g.registrar.AreAudiencesChosen { // This process's pods need its audiences, whatever another process has set.
		want.Audiences = lists.Union(g.registrar.Audiences, g.Audiences)
	}
	want, err := g.withThumbprints(want)
	if err != nil {
		return want, err
	}
	_, want.Retire = g.Records.Ledger.ObserveThumbprints(g.provider.ARN, g.thumbprintsInUse(want), g.Retention, g.Records.Now)
	return want, nil
}

func (g *registration) recordProvider(ctx context.Context) {
	record := func(l ledger.Ledger, _ time.Time) ledger.Ledger {
		if g.mayAdopt && g.isOwnAccount() && len(l.Settings.Audiences) == 0 {
			l = l.WithAudiences(g.Audiences) // Its roles and pods go by the audiences that it was found with.
		}
		return l.WithProvider(g.provider.ARN, g.roleARN)
	}
	_ = g.Records.Record(ctx, []string{"+ provider " + g.provider.ARN}, record) // The report has the failure.
}

// update records the provider's step, and returns its error.
func (g *registration) update(ctx context.Context, current iam.State, want iam.Want) error {
	if g.Thumbprint == "" && len(current.Thumbprints) > 0 {
		g.Thumbprint = current.Thumbprints[0]
	}
	if bucket := current.Tag(owner.Documents); bucket != "" && !g.hostsDocuments() {
		g.recorder.Warnf(plan.DocumentsNotKept, "irsad has adopted this issuer's documents in s3://%s, but these settings only check them, "+
			"and publish no new key; add that --bucket and --prefix", bucket)
	}
	if g.keepsOwnAudiences(current, want) {
		g.Audiences = slices.Sorted(slices.Values(current.ClientIDs))
		g.recorder.Warnf(plan.AudiencesKept, "%s keeps its audiences, and does not get %s; add%s to the settings, "+
			"so that roles and the webhook use the same", g.provider.ARN, want.Audiences[0], shell.RepeatFlag("--audience", g.Audiences))
		want.Audiences = g.Audiences
	}

	want, err := g.withTags(ctx, want, current)
	if err != nil {
		return g.recorder.Do(ctx, g.failure(err))
	}
	diff, err := iam.Compare(current, want)
	switch {
	case err != nil:
		return g.recorder.Do(ctx, g.failure(err))
	case diff.ChangesTrust() && !g.ReadBack.AllowsNewTrust():
		return g.updateWithoutNewTrust(ctx, current, want, diff)
	}
	return g.recorder.Do(ctx, g.changeStep(current, diff))
}

// keepsOwnAudiences is true of an adopted provider that lacks the default audience. Its roles and pods go by those that it has.
func (g *registration) keepsOwnAudiences(current iam.State, want iam.Want) bool {
	isAdopted := current.Tag(owner.Managed) == owner.Adopted || current.Exists && !current.Ours && want.Adopt
	isOnlyDefault := !g.registrar.AreAudiencesChosen && len(g.Records.Ledger.Settings.Audiences) == 0
	return isAdopted && isOnlyDefault && len(current.ClientIDs) > 0 && !slices.Contains(current.ClientIDs, want.Audiences[0])
}

// updateWithoutNewTrust makes the changes that need no read-back: tags, and ending the trust in a CA that was replaced.
func (g *registration) updateWithoutNewTrust(ctx context.Context, current iam.State, want iam.Want, whole iam.Diff) error {
	safeWant := iam.Want{Tags: want.Tags, Adopt: want.Adopt, Own: want.Own, Distrust: want.Distrust}
	if len(current.Lacks(want.Distrust)) < len(want.Distrust) {
		// IAM takes no empty list, so the new CA's thumbprint takes the old one's place.
		safeWant.Thumbprints = []string{issuer.Thumbprint(g.Host.CA)}
	}
	safe, err := iam.Compare(current, safeWant)
	if err == nil && current.Exists && !safe.IsEmpty() {
		err := g.recorder.Do(ctx, g.changeStep(current, safe))
		if err != nil || safe.HasTrustOf(whole) {
			return err
		}
	}

	if g.ReadBack.Status == plan.Failed {
		g.recorder.Skip(g.step, "not registered until the documents can be read back")
		return nil
	}
	command := "irsad apply --issuer-url " + shell.Quote(g.Issuer.URL())
	if g.Host.CA != nil {
		command += " --thumbprint " + issuer.Thumbprint(g.Host.CA)
	}
	err = fmt.Errorf("irsad cannot reach its own public URL, and registers only what it has read back; "+
		"run `%s` on a machine outside this network", command+g.registrar.RemoteApplyFlags)
	g.recorder.Fail(g.step, err)
	return err
}

func (g *registration) changeStep(current iam.State, diff iam.Diff) plan.Step {
	step := plan.Step{Name: g.step, Detail: g.provider.ARN, IsBookkeeping: !diff.ChangesTrust() && !diff.Adopt}
	if diff.IsEmpty() {
		return step
	}
	apply := func(ctx context.Context) error {
		if diff.Create {
			return g.create(ctx, diff)
		}
		err := g.provider.Apply(ctx, diff)
		switch {
		case step.IsBookkeeping && session.IsAccessDenied(err):
			warnOfUntagged(g.recorder, err)
			return nil
		case err != nil:
			return fmt.Errorf("%s: %w", g.provider.ARN, err)
		case !g.hostsDocuments() || !diff.ChangesThumbprints():
			return nil
		}
		return g.recordOutcome(ctx, func(l ledger.Ledger) ledger.Ledger { return g.recordThumbprints(l, diff) })
	}
	step.Changes = []plan.Change{{
		Action: plan.CreateOrUpdate(current.Exists), Resource: "provider", Name: g.provider.ARN, Details: g.describe(diff), Do: apply,
	}}
	return step
}

// create announces the attempt in the ledger first, because IAM has no conditional writes.
// A teardown then either sees the announcement, or has marked the ledger before it.
func (g *registration) create(ctx context.Context, diff iam.Diff) error {
	arn, attempt := g.provider.ARN, rand.Text()
	limited, cancel := context.WithTimeout(ctx, ledger.CreationTimeout)
	defer cancel()
	err := g.Records.Edit(limited, func(l ledger.Ledger, now time.Time) (ledger.Ledger, error) {
		return l.BeginCreation(arn, g.roleARN, attempt, now), state.CheckNotDestroyed(l)
	})
	if err != nil {
		return err
	}

	err = g.provider.Apply(limited, diff)
	if err == nil {
		return g.recordOutcome(ctx, func(l ledger.Ledger) ledger.Ledger {
			return g.recordThumbprints(l.EndCreation(arn, g.roleARN, attempt).WithProvider(arn, g.roleARN), diff)
		})
	}
	// A request that got no answer may yet take effect, so its announcement is left to expire.
	if isRefused := errors.Is(err, iam.ErrExists) || session.ErrorCode(err) != ""; isRefused {
		end := func(l ledger.Ledger) ledger.Ledger { return l.EndCreation(arn, g.roleARN, attempt) }
		_ = g.recordOutcome(ctx, end) // If this fails, the announcement expires too.
	}
	return fmt.Errorf("%s: %w", arn, err)
}

// recordOutcome goes on even if the pass is cancelled, as IAM has acted.
func (g *registration) recordOutcome(ctx context.Context, record func(ledger.Ledger) ledger.Ledger) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	edit := state.Always(func(l ledger.Ledger, _ time.Time) ledger.Ledger { return record(l) })
	if err := g.Records.Edit(ctx, edit); err != nil {
		return fmt.Errorf("the provider is changed, but the ledger has no record of that: %w", err)
	}
	return nil
}

func (g *registration) describe(diff iam.Diff) (details []string) {
	if diff.Adopt {
		details = append(details, "+ tags that mark it as adopted")
	}
	for _, tag := range diff.SetTags {
		details = append(details, "+ tag "+tag.Key)
	}
	for _, audience := range diff.AddClientIDs {
		details = append(details, "+ audience "+audience)
	}
	for _, thumbprint := range diff.AddThumbprints {
		details = append(details, "+ thumbprint "+thumbprint)
	}
	for _, thumbprint := range diff.RemoveThumbprints {
		details = append(details, "- thumbprint "+thumbprint)
	}
	switch {
	case !diff.Create || len(diff.AddThumbprints) > 0:
		return details
	case len(g.ReadBack.Chains) == 0 && !g.registrar.NoThumbprints:
		return append(details, "+ thumbprint (known after apply)")
	}
	return append(details, "+ thumbprint (IAM fetches it)")
}
