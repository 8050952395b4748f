package reconcile

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/ledger"
)

// removeConfigMap only skips a cluster that is out of reach, as it is often gone by now.
func (t *teardown) removeConfigMap(ctx context.Context) {
	if t.ConfigMap == nil {
		return
	}
	_ = t.untilSettled(ctx, func() error { // It records its own failure.
		step := Step{Name: StepConfigMap, Detail: t.ConfigMap.String()}
		kept, err := t.Sources.Cluster.KeptConfigMap(ctx, *t.ConfigMap, t.issuer().URL())
		if kept != nil {
			t.markLedgerAt(ctx, kept.Ledger)
		}
		switch {
		case err != nil:
			step.Status, step.Detail = Skipped, "left in the cluster, if that still exists: "+err.Error()
		case kept == nil:
			step.Detail += " is not there for this issuer"
		case kept.Adopted:
			t.keep("the ConfigMap %s, which irsad did not create", t.ConfigMap)
		case kept.HasOthersKeys:
			step.Changes = []Change{{Action: Update, Resource: "configmap", Name: t.ConfigMap.String(), Details: []string{"- irsad's keys"}, do: kept.Clear}}
			t.keep("the ConfigMap %s, with the keys that others have added", t.ConfigMap)
		default:
			step.Changes = []Change{{Action: Delete, Resource: "configmap", Name: t.ConfigMap.String(), do: func(ctx context.Context) error {
				if err := kept.Delete(ctx); !apierrors.IsForbidden(err) {
					return err
				}
				t.keep("the ConfigMap %s, emptied, as irsad's user may not delete it", t.ConfigMap)
				return kept.Clear(ctx)
			}}}
		}
		return t.carryOut(ctx, step)
	})
}

// markLedgerAt stops a daemon whose ledger these settings do not name. Anyone who can write the ConfigMap chooses
// where it points, so that ledger gets the mark if it is this issuer's, and nothing in it is acted on.
func (t *teardown) markLedgerAt(ctx context.Context, place string) {
	name, err := kube.ParseObjectName(strings.TrimPrefix(place, secretScheme))
	if t.Host != nil || err != nil || t.Ledger != nil && place == t.Ledger.String() {
		return
	}
	options := t.Options
	options.Ledger, options.Spare = t.LedgerInSecret(name), Spare{}
	daemons := New(options)
	stored, err := daemons.readLedger(ctx)
	if err = errors.Join(err, stored.damage); err != nil {
		t.warn(Unmarked, fmt.Sprintf("the irsad that keeps %s would make the provider again, so stop it: %s", place, plan.Message(err)))
		return
	}
	if !stored.usable() || !daemons.isBoundTo(stored.Ledger) || stored.Hosting.Place != ledger.Elsewhere {
		return
	}
	t.isMarked = true
	if !stored.IsLeaving() {
		_ = t.carryOut(ctx, t.markingStep(daemons)) // It records its own failure.
	}
}
