package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/irsad/irsad/internal/account"
	"github.com/irsad/irsad/internal/iam"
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
		t.withdraw(ctx)
		t.removeConfigMap(ctx)
		remaining = t.removeProviders(ctx)
	}
	t.removeHosting(ctx, remaining)
	t.strike(ctx)

	result := Teardown{Done: t.result.Err() == nil, Roles: append([]iam.Role{}, t.roles...), Kept: append([]string{}, t.kept...), Steps: t.result.Steps, Warnings: t.result.Warnings}
	if !t.isUnassigned() {
		result.IssuerURL = t.issuer().URL()
	}
	return result, nil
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
	if t.Host == nil {
		return nil
	}
	stored, err := t.readLedger(ctx)
	if err = errors.Join(err, stored.damage); err != nil {
		if t.isUnassigned() {
			return err
		}
		t.fail(StepLedger, fmt.Errorf("%w. Without the ledger, the documents stay, further accounts are unknown, and a running irsad would make the provider again", err))
		return nil
	}
	if err := t.locate(ctx, stored); err != nil {
		return err
	}
	if t.ledger = stored.Ledger; t.DeleteBucket {
		if err := bucket.at(t.issuer()).CheckDeletable(ctx); err != nil && account.ErrorCode(err) != "NoSuchBucket" {
			return fmt.Errorf("%w; leave out --delete-bucket", err)
		}
		return t.checkAccountedFor(ctx, bucket)
	}
	return nil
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
	switch name := t.Sources.ClusterName; {
	case !stored.usable():
	case t.isAnothers(stored.Ledger):
		return ErrOtherMember
	case stored.Issuer != url:
		return fmt.Errorf("the ledger %s is that of the issuer %q; pass that as --issuer-url if it is the one to destroy", t.Ledger, stored.Issuer)
	case name != "" && stored.Owner.ClusterName != "" && name != stored.Owner.ClusterName:
		return fmt.Errorf("%w: the ledger names the cluster %q, but --cluster-name is %q; check the settings", ledger.ErrOtherCluster, stored.Owner.ClusterName, name)
	default:
		jwksPath = stored.JWKSPath
	}
	iss, err := issuer.New(url, jwksPath)
	if err == nil {
		t.relocate(iss)
	}
	return err
}

func (t *teardown) hasLedger() bool { return t.ledger.ID != "" }

// withdraw comes first, or a running daemon would take the deletions for drift.
func (t *teardown) withdraw(ctx context.Context) {
	if !t.hasLedger() || t.ledger.IsLeaving() {
		return
	}
	_ = t.carryOut(ctx, Step{Name: StepLedger, Detail: t.Ledger.String(), Changes: []Change{{ // it records its failure
		Action: Update, Resource: "ledger", Name: t.Ledger.String(), Details: []string{"+ a mark that keeps every irsad from making a provider again"},
		do: func(ctx context.Context) error {
			return t.editLedger(ctx, func(l ledger.Ledger, _ time.Time) ledger.Ledger {
				if t.isAnothers(l) {
					return l
				}
				t.ledger = l.Withdraw() // with any account that was added meanwhile
				return t.ledger
			})
		},
	}}})
}

// removeConfigMap only warns of a cluster that is out of reach, as it is often gone by now.
func (t *teardown) removeConfigMap(ctx context.Context) {
	isMarked := t.hasLedger()
	defer func() {
		if !isMarked && !t.result.Has(Failed, StepLedger) && t.Host == nil {
			t.warn(Unmarked, "these settings have no ledger or ConfigMap to mark, so a running irsad would make the provider again; stop it first, or pass its settings")
		}
	}()
	if t.ConfigMap == nil {
		return
	}
	_ = t.untilSettled(ctx, func() error { // it records its failure
		step := Step{Name: StepConfigMap, Detail: t.ConfigMap.String()}
		kept, err := t.Sources.Cluster.KeptConfigMap(ctx, *t.ConfigMap, t.issuer().URL())
		switch {
		case err != nil:
			step.Status, step.Detail = Skipped, "left in the cluster, if that still exists: "+err.Error()
		case kept == nil:
			step.Detail += " is not there for this issuer"
		case kept.Destroyed:
			isMarked = true
		case t.Host != nil && kept.Adopted:
			t.keep("the ConfigMap %s, which irsad did not create", t.ConfigMap)
		case t.Host != nil && !kept.HasOthersKeys:
			step.Changes = []Change{{Action: Delete, Resource: "configmap", Name: t.ConfigMap.String(), do: kept.Delete}}
		default:
			isMarked = true
			step.Changes = []Change{{Action: Update, Resource: "configmap", Name: t.ConfigMap.String(), Details: []string{"+ a mark that the issuer is destroyed"}, do: kept.MarkDestroyed}}
			t.keep("the ConfigMap %s, marked as destroyed; delete it once no irsad runs", t.ConfigMap)
		}
		return t.carryOut(ctx, step)
	})
}
