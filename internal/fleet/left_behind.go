package fleet

import (
	"context"
	"errors"
	"fmt"

	"github.com/irsad/irsad/internal/kube"
)

// ErrClusterGone means that an issuer has outlived its Cluster, as it does if no daemon ran to add the finalizer.
var ErrClusterGone = errors.New("is gone, but its issuer was not destroyed, so AWS may still trust its keys")

// ExplainGone returns ErrClusterGone with the Cluster's name and the fix.
func ExplainGone(name kube.ObjectName) error {
	return fmt.Errorf("the Cluster %s %w; unless it has moved to another management cluster, run `irsad destroy --member %s`",
		name, ErrClusterGone, name)
}

// ForEachLeftBehind calls report for each issuer on the rosters that is not among the members. Its reason wraps
// ErrClusterGone, or ErrNotManaged for a Cluster that has only lost its label. Any other error means that irsad cannot tell.
func (f *Fleet) ForEachLeftBehind(ctx context.Context, isMember func(kube.ObjectName) bool, report func(kube.ObjectName, error)) error {
	namespaces, err := f.setup.RosterNamespaces(ctx)
	if err != nil {
		return fmt.Errorf("issuers whose Cluster is gone cannot be found: %w", err)
	}
	for _, namespace := range namespaces {
		names, err := f.readRoster(ctx, namespace)
		if err != nil {
			return err
		}
		for _, each := range names {
			name := kube.ObjectName{Namespace: namespace, Name: each}
			if isMember(name) {
				continue
			}
			if reason := f.whyLeftBehind(ctx, name); reason != nil {
				report(name, reason)
			}
		}
	}
	return nil
}

// whyLeftBehind returns nil for a name that has no issuer, or that is another irsad's to keep.
func (f *Fleet) whyLeftBehind(ctx context.Context, name kube.ObjectName) error {
	if errors.Is(f.CheckNamespace(ctx, name.Namespace), ErrExcluded) {
		return nil
	}
	cluster, err := f.Cluster(ctx, name)
	switch {
	case err != nil:
		return err
	case cluster != nil:
		return f.checkManaged(ctx, cluster)
	}
	if _, err := f.readLedger(ctx, name); errors.Is(err, errNoIssuer) {
		return nil
	}
	return ExplainGone(name)
}
