package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/issuer"
)

// TeardownOptions go beyond the safe default.
type TeardownOptions struct {
	// Force takes hosting away though a provider may remain.
	Force        bool
	DeleteBucket bool
}

// A Teardown is the JSON of `destroy`.
type Teardown struct {
	// IssuerURL is "" if CloudFront never named the issuer.
	IssuerURL string `json:"issuer_url"`
	// Done is whether nothing is left that the teardown was to remove.
	Done bool `json:"done"`
	// Roles trust the issuer, in the accounts that would tell. A teardown changes none.
	Roles []iam.Role `json:"roles"`
	// Kept says what stays, and why.
	Kept     []string  `json:"kept"`
	Steps    []Step    `json:"steps"`
	Warnings []Warning `json:"warnings"`
}

// Changes returns all changes, in the order in which they are made.
func (t Teardown) Changes() []Change { return Result{Steps: t.Steps}.Changes() }

// A teardown is a pass in reverse: mark, ConfigMap, providers, documents, access, CDN, bucket.
type teardown struct {
	*pass
	TeardownOptions
	roles []iam.Role
	kept  []string
	// moved, if set, says why only the hosting goes: the providers and the ConfigMap are a live issuer's.
	moved error
	// isMarked is whether a ledger that a daemon may be keeping has the mark.
	isMarked bool
}

// PlanTeardown changes nothing. Its error is a reason not to begin.
func (r *Reconciler) PlanTeardown(ctx context.Context, options TeardownOptions) (Teardown, error) {
	return (&teardown{pass: r.newPass(planChange, func(Step) {}), TeardownOptions: options}).run(ctx)
}

// Destroy removes trust, then hosting. It takes the roles from the plan, as listing them is slow.
func (r *Reconciler) Destroy(ctx context.Context, plan Teardown, options TeardownOptions, progress func(Step)) (Teardown, error) {
	return (&teardown{pass: r.newPass(carryOutChange, progress), TeardownOptions: options, roles: append([]iam.Role{}, plan.Roles...)}).run(ctx)
}

func (t *teardown) run(ctx context.Context) (Teardown, error) {
	if err := t.begin(ctx); err != nil {
		return Teardown{}, err
	}
	var remaining []string
	if !t.isUnassigned() {
		if err := t.withdraw(ctx); errors.Is(err, ledger.ErrOtherCluster) || errors.Is(err, ledger.ErrOtherMember) {
			return Teardown{}, err
		}
		remaining = t.removeTrust(ctx)
	}
	t.removeHosting(ctx, remaining)
	t.strike(ctx)
	t.keepSpares(ctx)

	result := Teardown{Done: t.result.Err() == nil, Roles: append([]iam.Role{}, t.roles...), Kept: append([]string{}, t.kept...), Steps: t.result.Steps, Warnings: t.result.Warnings}
	if !t.isUnassigned() {
		result.IssuerURL = t.issuer().URL()
	}
	return result, nil
}

func (t *teardown) removeTrust(ctx context.Context) (remaining []string) {
	if t.moved != nil {
		t.record(Step{Name: StepProvider, Status: Skipped, Detail: "the providers stay, as " + t.moved.Error()})
		t.keep("the providers and the ConfigMap, as %v", t.moved)
		return nil
	}
	t.removeConfigMap(ctx)
	if t.Host == nil && !t.isMarked {
		t.warn(Unmarked, "these settings lead to no ledger that irsad has kept for this issuer, so a running irsad would make the provider again; "+
			"stop it first, or pass its --state or --state-dir")
	}
	return t.removeProviders(ctx)
}

func (t *teardown) keep(format string, args ...any) {
	t.kept = append(t.kept, fmt.Sprintf(format, args...))
}

// begin finds the ledger and the issuer. A ledger that is out of reach stops hosting from going, but not trust.
func (t *teardown) begin(ctx context.Context) error {
	bucket, inBucket := t.Host.(*Bucket)
	if (inBucket && bucket.OnAWS || !t.NoIAM) && !t.identify(ctx) {
		return t.result.Err()
	}
	if t.DeleteBucket && !inBucket {
		return errors.New("--delete-bucket needs the issuer's --bucket")
	}
	if t.DeleteBucket && t.Member != nil {
		return errors.New("a fleet's bucket is not one member's to delete; leave out --delete-bucket")
	}
	stored, err := t.readOwnLedger(ctx)
	if err != nil {
		return err
	}
	if t.isUnassigned() {
		return nil
	}
	hosted := t.readHosted(ctx)
	// The provider step reports an IAM that does not answer.
	_ = t.askProvider(ctx, stored.known)
	found := t.judge(stored, hosted)
	if !t.result.Has(Failed, StepLedger) && (stored.usable() || !hosted.isNameFree) && found.ID != "" {
		t.ledger, t.storeTime = found.Ledger, stored.snapshot.Now
		// The provider may be the last witness of a revocation, and is about to go.
		t.memory.update(func(m *memory) { m.remember(found.Ledger, false) })
	}
	if err := t.checkOwner(ctx, hosted); err != nil || !t.DeleteBucket {
		return err
	}
	if err := bucket.at(t.issuer()).CheckDeletable(ctx); err != nil && session.ErrorCode(err) != "NoSuchBucket" {
		return fmt.Errorf("%w; leave out --delete-bucket", err)
	}
	if t.hasLedger() && !found.IsServable() {
		return fmt.Errorf("the ledger %s is not the latest, so it may not name every provider; "+
			"restore the latest, or see what `irsad plan` says of --adopt, or leave out --delete-bucket", t.Ledger)
	}
	return t.checkAccountedFor(ctx, bucket)
}

// readOwnLedger also finds the issuer, where the settings leave that to the ledger.
func (t *teardown) readOwnLedger(ctx context.Context) (storedLedger, error) {
	if t.Ledger == nil {
		return storedLedger{}, nil
	}
	stored, err := t.readLedger(ctx)
	switch err = errors.Join(err, stored.damage); {
	case err == nil:
		t.isMarked = stored.usable()
		return stored, t.locate(ctx, stored)
	case t.isUnassigned() || isLaterFormat(err):
		return stored, err
	case t.Host != nil || isTransient(err):
		t.fail(StepLedger, fmt.Errorf("%w. Without the ledger, any documents stay, further accounts are unknown, "+
			"and a running irsad would make the provider again", err))
	}
	return storedLedger{}, nil
}

// readHosted gives no evidence for a host that cannot be read. The step that empties it reports that.
func (t *teardown) readHosted(ctx context.Context) hostedKeys {
	if t.Host == nil {
		return hostedKeys{}
	}
	site, ok := t.Host.read(ctx, t.newPass(planChange, func(Step) {}))
	if !ok {
		return hostedKeys{}
	}
	if server, serves := site.(*serverSite); serves {
		server.takeUpCA(ctx, t.pass, ledger.Ledger{})
	}
	return site.jwks()
}

func (t *teardown) locate(ctx context.Context, stored storedLedger) error {
	url, jwksPath := t.Issuer.URL(), t.Issuer.JWKSPath()
	if bucket, inBucket := t.Host.(*Bucket); inBucket && bucket.CDN.NamesIssuer {
		host, err := bucket.assignedHost(ctx, t.pass, stored)
		if err != nil {
			return err
		}
		url = "https://" + host + t.Issuer.Path()
	}
	switch {
	case stored.known.Issuer == url && t.Host != nil:
		jwksPath = stored.known.JWKSPath
	case stored.isKnown() && stored.known.Issuer != url:
		return fmt.Errorf("the ledger %s is that of the issuer %q; pass that as --issuer-url if it is the one to destroy", t.Ledger, stored.known.Issuer)
	}
	iss, err := issuer.New(url, jwksPath)
	if err == nil {
		t.relocate(iss)
	}
	return err
}

func (t *teardown) hasLedger() bool { return t.ledger.ID != "" }

// withdraw comes first, or a running daemon would take the deletions for drift.
func (t *teardown) withdraw(ctx context.Context) (err error) {
	switch {
	case t.ledger.IsLeaving() && t.isMarked:
		// A copy may have the mark, and the store a backup from before it.
		// The step that empties the JWKS reports a ledger that cannot be written.
		_, err = t.execute(ctx, t.markingStep(t.Reconciler).Changes[0])
	case t.hasLedger() && (t.Host != nil || t.isMarked):
		err = t.carryOut(ctx, t.markingStep(t.Reconciler))
	case t.Host == nil && t.Ledger != nil:
		_, err = t.execute(ctx, t.markingStep(t.Reconciler).Changes[0]) // A warning says that no daemon may see it.
	}
	return err
}

// markingStep marks the ledger of keeper. An issuer that is hosted elsewhere has no keys to keep current meanwhile.
func (t *teardown) markingStep(keeper *Reconciler) Step {
	mark := func(l ledger.Ledger, _ time.Time) (ledger.Ledger, error) {
		if t.Host == nil {
			return l.Withdraw().Destroy(), nil
		}
		return l.Withdraw(), t.checkSameOwner(l)
	}
	write := func(ctx context.Context) error {
		if err := t.restoreLedger(ctx); err != nil {
			return err
		}
		marked, err := keeper.editLedger(ctx, mark)
		if err == nil && keeper == t.Reconciler {
			t.ledger = marked // It has any account and any provider that was recorded meanwhile.
		}
		return err
	}
	return Step{Name: StepLedger, Detail: keeper.Ledger.String(), Changes: []Change{{
		Action: Update, Resource: "ledger", Name: keeper.Ledger.String(), do: write,
		Details: []string{"+ a mark that keeps every irsad from making a provider again"},
	}}}
}

// restoreLedger gives the mark a place, where only this node's copy of the ledger is left.
func (t *teardown) restoreLedger(ctx context.Context) error {
	if t.Host == nil || t.isMarked {
		return nil
	}
	stored, err := t.readLedger(ctx)
	if err != nil || stored.snapshot.Exists {
		return err
	}
	restored, err := t.ledger.Withdraw().Succeeding(t.ledger)
	if err != nil {
		return err
	}
	return t.writeLedger(ctx, stored.snapshot, restored)
}

// checkSameOwner keeps a slow teardown from an issuer that has changed hands since it was authorized.
func (t *teardown) checkSameOwner(l ledger.Ledger) error {
	switch {
	case t.memberUID() != "" && l.Member.UID != t.memberUID():
		return ledger.ErrOtherMember
	case l.Owner.Term != t.ledger.Owner.Term:
		return fmt.Errorf("%w: it was taken over during this teardown", ledger.ErrOtherCluster)
	}
	return nil
}
